package com.example.mirror;

import java.io.Serializable;
import java.math.BigDecimal;
import java.time.LocalDateTime;
import java.util.Date;
import java.util.List;

/** A plain bean, some of whose fields have initializers. */
public class Form implements Serializable {
  public Long id;
  public int age;
  public Boolean vip;
  public String name;
  public BigDecimal price;
  public Date born;
  public LocalDateTime local;
  public Tier tier;
  public List<Long> ids;
  public Double ratio;
  public byte[] blob;
  private boolean isActive;
  public Integer pageSize = 20;
  public int retries = 3;
  public String sort = "name";

  public boolean isActive() {
    return isActive;
  }

  public void setActive(boolean active) {
    isActive = active;
  }
}
