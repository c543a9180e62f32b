package com.google.common.collect;

public abstract class ImmutableMap<K, V> implements java.util.Map<K, V> {}
