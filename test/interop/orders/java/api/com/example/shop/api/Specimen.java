package com.example.shop.api;

import java.io.Serializable;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.MonthDay;
import java.time.OffsetDateTime;
import java.time.OffsetTime;
import java.time.Period;
import java.time.Year;
import java.time.YearMonth;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.time.ZonedDateTime;
import java.util.Date;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.LinkedList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.SortedMap;
import java.util.SortedSet;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;

/** A field of every type that has a mapping. */
public class Specimen implements Serializable {
  public boolean plainBoolean;
  public byte plainByte;
  public short plainShort;
  public int plainInt;
  public long plainLong;
  public Weight plainFloat;
  public double plainDouble;
  public char plainChar;

  public Boolean boxedBoolean;
  public Byte boxedByte;
  public Short boxedShort;
  public Integer boxedInt;
  public Long boxedLong;
  public Float boxedFloat;
  public Double boxedDouble;
  public Character boxedChar;

  public String text;
  public byte[] blob;
  public OrderState state;
  public Object anything;

  public BigDecimal decimal;
  public BigInteger bigInteger;
  public UUID uuid;
  public Date date;
  public java.sql.Date sqlDate;
  public java.sql.Time sqlTime;
  public java.sql.Timestamp sqlTimestamp;
  public Instant instant;
  public Duration duration;
  public LocalDate localDate;
  public LocalTime localTime;
  public LocalDateTime localDateTime;
  public OffsetTime offsetTime;
  public OffsetDateTime offsetDateTime;
  public ZonedDateTime zonedDateTime;
  public ZoneId zoneId;
  public ZoneOffset zoneOffset;
  public Year year;
  public YearMonth yearMonth;
  public MonthDay monthDay;
  public Period period;

  public boolean[] booleanArray;
  public short[] shortArray;
  public int[] intArray;
  public long[] longArray;
  public float[] floatArray;
  public double[] doubleArray;
  public char[] charArray;
  public Integer[] boxedIntArray;
  public String[] textArray;
  public Date[] dateArray;
  public OrderLine[] lineArray;
  public Object[] anythingArray;
  public int[][] intMatrix;

  public List<String> textList;
  public List<Byte> byteList;
  public List<Short> shortList;
  public List<Long> longList;
  public List<Float> floatList;
  public List<Character> charList;
  public List<byte[]> blobList;
  public List<BigDecimal> decimalList;
  public List<UUID> uuidList;
  public List<java.sql.Timestamp> timestampList;
  public List<LocalDateTime> dateTimeList;
  public List<OrderState> stateList;
  public List<Payment> paymentList;
  public List<Object> anythingList;
  public LinkedList<Integer> linkedList;
  public Backlog deque;
  public Set<Long> longSet;
  public Set<OrderState> stateSet;
  public SortedSet<String> sortedSet;
  public LinkedHashSet<String> linkedSet;

  public Map<String, String> textMap;
  public Map<Long, OrderLine> lineMap;
  public Map<Boolean, Double> booleanMap;
  public Map<OrderState, Long> stateMap;
  public Map<String, Object> anythingMap;
  public SortedMap<Integer, String> sortedMap;
  public LinkedHashMap<String, Integer> linkedMap;
  public ConcurrentHashMap<String, Long> concurrentMap;

  public List<List<String>> listOfLists;
  public List<Map<String, Long>> listOfMaps;
  public Map<String, Set<Integer>> mapOfSets;
  public Map<OrderState, Map<String, List<OrderLine>>> mapOfMaps;

  public Order order;
  public Payment payment;
  public List<Node> nodes;

  // By default Dubbo 3 refuses a subclass, even from Java, unless the interface leads to it.
  public CardPayment card;
  public VoucherPayment voucher;

  /** What toString() gave for each field that holds a value class, by the field's name. */
  public Map<String, String> printed;
}
