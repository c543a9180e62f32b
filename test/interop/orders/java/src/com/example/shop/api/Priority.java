package com.example.shop.api;

/** Hides the API jar's enum, as if a constant had been added after the jar was imported. */
public enum Priority {
  NORMAL,
  EXPRESS,
  OVERNIGHT
}
