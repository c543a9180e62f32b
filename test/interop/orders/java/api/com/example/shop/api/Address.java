package com.example.shop.api;

import java.io.Serializable;

public class Address implements Serializable {
  public String city;
  public String[] streetLines;
}
