package com.example.shop.api;

/** Carries test values. A recipe names one specimen, which Java can make again at any time. */
public interface Probe {
  Specimen echo(Specimen specimen);

  Specimen make(String recipe);

  /** "same", or where the specimen differs from the recipe's. */
  String compare(String recipe, Specimen specimen);
}
