package com.example.shop.api;

public enum Priority {
  NORMAL,
  EXPRESS
}
