package org.example.interop.mirror;

import java.net.URI;
import java.sql.Time;
import java.sql.Timestamp;
import java.time.Duration;
import java.time.OffsetDateTime;
import java.time.Period;
import java.time.ZoneId;
import java.util.Calendar;
import java.util.Locale;
import java.util.Set;
import java.util.UUID;
import org.apache.dubbo.common.Version;

/** What one serialization carries unchanged between two Java peers of the running release. */
final class Dialect {
  private static final Set<Class<?>> NEED_DECLARING_IN_HESSIAN =
      Set.of(Byte.class, Short.class, Float.class, Character.class, char[].class);
  private static final Set<Class<?>> NEED_DECLARING_IN_FASTJSON2 = Set.of(Timestamp.class,
      java.sql.Date.class, Time.class, Calendar.class, OffsetDateTime.class, Duration.class,
      Period.class, ZoneId.class, UUID.class, Locale.class, URI.class);

  private final boolean hessian;
  private final boolean dubbo33 = Version.getVersion().startsWith("3.3.");

  Dialect(String serialization) {
    hessian = serialization.equals("hessian2");
  }

  boolean keepsUnderObject(Class<?> type) {
    return !(hessian ? NEED_DECLARING_IN_HESSIAN : NEED_DECLARING_IN_FASTJSON2).contains(type);
  }

  /**
   * hessian-lite 4.0.4 stores a double's eight bytes in a primitive float field. The consumer does
   * so to every reply, so no provider can be judged by such a field unless it is zero.
   */
  boolean keepsFloatFields() {
    return !(hessian && dubbo33);
  }

  /** Whether a field declared List or Set keeps the class of what it holds. */
  boolean keepsCollectionClassesInFields() {
    return hessian && dubbo33;
  }

  /** hessian-lite counts objects of these classes differently when it writes and when it reads. */
  boolean keepsReferencesAfter(Class<?> type) {
    return !hessian || (dubbo33 ? type != Calendar.class && type != URI.class : type != UUID.class);
  }

  /** fastjson2 may lose elements of a list when several of them were written earlier. */
  boolean keepsReferencesInLists() {
    return hessian;
  }

  /** Older releases of hessian-lite send an internal tag in place of the entries. */
  boolean writesMapOf() {
    return !hessian || dubbo33;
  }

  /** Older releases of hessian-lite refuse to load the classes of java.util.concurrent. */
  boolean readsConcurrentExceptions() {
    return !hessian || dubbo33;
  }

  boolean keepsGuava() {
    return hessian && dubbo33;
  }

  boolean keepsListsOfLists() {
    return hessian || !dubbo33;
  }

  /** fastjson2 may read an ArrayList in a map of undeclared values as its own JSONArray. */
  boolean keepsArrayListsInMaps() {
    return hessian;
  }

  /** Whether null or zero replaces the value that a field's initializer gives it. */
  boolean keepsClearedFields() {
    return hessian || !dubbo33;
  }
}
