package com.example.mirror;

import java.io.Serializable;

/** The type of a field that only an implementing class can fill. */
public interface Label extends Serializable {}
