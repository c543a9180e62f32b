package com.example.shop.api;

import java.io.Serializable;

public class Customer implements Serializable {
  private String name;
  private Address address;

  public String getName() {
    return name;
  }

  public void setName(String name) {
    this.name = name;
  }

  public Address getAddress() {
    return address;
  }

  public void setAddress(Address address) {
    this.address = address;
  }
}
