package com.example.shop.api;

import java.io.Serializable;

/** Keeps a primitive float out of Specimen, so that it travels only when a recipe asks for it. */
public class Weight implements Serializable {
  public float grams;
  public int pieces;
}
