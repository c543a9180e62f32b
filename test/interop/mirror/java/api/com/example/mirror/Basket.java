package com.example.mirror;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import com.google.common.collect.ImmutableSet;
import java.io.Serializable;
import java.util.Collection;
import java.util.Date;
import java.util.LinkedList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.SortedSet;
import java.util.TreeMap;

/** Collections and arrays of many kinds. */
@SuppressWarnings("rawtypes")
public class Basket implements Serializable {
  public List<String> tags;
  public List<Long> ids;
  public List<Short> shorts;
  public List<Float> floats;
  public List<Size> sizes;
  public List<Item> items;
  public List<Object> things;
  public Collection<String> notes;
  public LinkedList<String> queue;

  public Set<String> codes;
  public Set<Integer> numbers;
  public Set<Item> uniqueItems;
  public SortedSet<String> sortedCodes;

  public Map<String, String> labels;
  public Map<String, Long> counts;
  public Map<String, Byte> flags;
  public Map<String, Item> itemsByName;
  public Map<String, Object> extras;
  public Map<Long, String> byId;
  public Map<Item, Integer> byItem;
  public Map<Double, String> byRatio;
  public Map<Date, String> byDate;
  public Map<Size, Integer> bySize;
  public TreeMap<String, Integer> ranks;

  public Table table;
  public List<Map<String, Object>> records;
  public Map<String, List<Item>> groups;
  public Map<String, Map<String, Long>> tables;

  public String[] names;
  public int[] ints;
  public long[] longs;
  public short[] shortArray;
  public double[] doubles;
  public boolean[] booleans;
  public Integer[] boxes;
  public Size[] sizeArray;
  public Item[] itemArray;
  public Object[] objects;
  public int[][] grid;
  public String[][] sheet;

  public List rawList;
  public Map rawMap;

  public ImmutableList<String> fixedList;
  public ImmutableSet<String> fixedSet;
  public ImmutableMap<String, Long> fixedMap;

  /** Kept apart because fastjson2 2.0.56 cannot write any class that has a list of lists. */
  public static class Table implements Serializable {
    public List<List<String>> rows;
  }
}
