package com.example.shop.api;

import java.io.Serializable;
import java.util.Date;
import java.util.UUID;

public abstract class Entity implements Serializable {
  private static final long serialVersionUID = 1;

  public long id;
  public UUID reference;
  public Date createdAt;
}
