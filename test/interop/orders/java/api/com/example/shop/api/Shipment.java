package com.example.shop.api;

import java.io.Serializable;
import java.time.Instant;

public class Shipment implements Serializable {
  public long orderId;
  public Address destination;
  public Instant pickup;
}
