package com.example.mirror;

public enum Size {
  SMALL,
  MEDIUM,
  LARGE
}
