package com.example.mirror;

import java.io.Serializable;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.net.URI;
import java.sql.Time;
import java.sql.Timestamp;
import java.time.DayOfWeek;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.time.Period;
import java.time.ZoneId;
import java.time.ZonedDateTime;
import java.util.Calendar;
import java.util.Currency;
import java.util.Date;
import java.util.EnumMap;
import java.util.EnumSet;
import java.util.Locale;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicLong;

/** Every primitive and box, and the value classes of the JDK. */
public class Visitor implements Serializable {
  public boolean plainBoolean;
  public byte plainByte;
  public short plainShort;
  public char plainChar;
  public int plainInt;
  public long plainLong;
  public float plainFloat;
  public double plainDouble;

  public Boolean boxedBoolean;
  public Byte boxedByte;
  public Short boxedShort;
  public Character boxedChar;
  public Integer boxedInt;
  public Long boxedLong;
  public Float boxedFloat;
  public Double boxedDouble;

  public String name;
  public char[] letters;
  public byte[] photo;
  public BigDecimal balance;
  public BigInteger serial;
  public UUID uuid;
  public Number score;
  public AtomicLong visits;

  public Date date;
  public Timestamp stamp;
  public java.sql.Date sqlDate;
  public Time sqlTime;
  public Calendar seen;
  public Instant instant;
  public LocalDate localDate;
  public LocalTime localTime;
  public LocalDateTime localDateTime;
  public ZonedDateTime zoned;
  public OffsetDateTime offset;
  public Duration duration;
  public Period period;
  public ZoneId zone;

  public Locale locale;
  public Currency currency;
  public URI home;

  public Tier tier;
  public DayOfWeek weekday;
  public EnumSet<Size> sizes;
  public EnumMap<Size, String> bySize;
}
