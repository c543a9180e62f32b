package kinds;

import absent.Absent;
import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import java.io.Serializable;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.Calendar;
import java.util.Currency;
import java.util.Date;
import java.util.EnumMap;
import java.util.EnumSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.apache.dubbo.common.stream.StreamObserver;

/** One of each kind of type and method. */
public interface Kinds {
  Values values(Map<String, Object> extras, Settings settings, Bean bean) throws Declined;

  CompletionStage<Animal> adopt(Outcome outcome, Unset unset);

  Future<Optional<List<String>>> names();

  void watch(String topic, StreamObserver<List<String>> out);

  void ticks(StreamObserver<Long> out);

  StreamObserver<int[]> chat(StreamObserver<String> out);
}

enum Size {
  SMALL,
  large
}

@SuppressWarnings("rawtypes")
class Values implements Absent.Marker<String> {
  Serializable token;
  List<? extends Number> numbers;
  Map raw;
  TreeMap<Date, List<String>> byDate;
  Map<Double, ?> byScore;
  EnumSet<Size> sizes;
  EnumMap<Size, Long> counts;
  ImmutableList<String> frozen;
  ImmutableMap<String, Size> frozenSizes;
  Locale locale;
  Currency currency;
  java.net.URI home;
  Calendar seen;
  TimeUnit unit;
  Optional<Long> limit;
  List<Optional<Long>> limits;
  Throwable cause;
  Fault fault;
  Absent.Pair<int[], Absent.Pair<long[], ?>> pair;
}

class Paging {
  Integer pageSize = 20;
  int page = 1;
  String order;

  Paging(String order) {
    this.order = order;
  }
}

class Settings extends Paging {
  boolean enabled = true;
  Boolean strict = Boolean.FALSE;
  char mark = 'x';
  long big = -5_000_000_000L;
  float ratio = 0.1f;
  Double weight = 2.5;
  String text = "a \"b\"\n\u00e9";
  String empty = "";
  Size size = Size.large;
  BigDecimal ten = BigDecimal.TEN;
  BigDecimal price = new BigDecimal("19.90");
  Bean bean = new Bean();
  short bySetter;
  int zero = 0;
  long now = System.nanoTime();
  int either = now > 0 ? 1 : 2;
  int sometimes = 3;
  Date created = new Date();
  List<String> tags = new ArrayList<>();
  Animal pet = new Dog();
  int afterSwitch;

  Settings() {
    super("id");
    page = 2;
    setBySetter((short) 7);
    switch ((int) now) {
      case 1:
      case 900:
        sometimes = 4;
    }
    afterSwitch = 5;
  }

  void setBySetter(short value) {
    bySetter = value;
  }
}

class Unset {
  int retries = 3;
  int given;

  Unset(int given) {
    this.given = given;
  }
}

class Bean {
  boolean isActive;
  Boolean isKept;
  String uName;
  String URL;
  String mTitle;

  public boolean isActive() {
    return isActive;
  }

  public Boolean getIsKept() {
    return isKept;
  }

  public String getUName() {
    return uName;
  }

  public String getURL() {
    return URL;
  }

  public String getTitle() {
    return mTitle;
  }
}

class Animal {
  String name;
}

abstract class Pet extends Animal {}

class Dog extends Pet {}

interface Outcome extends Serializable {}

enum Success implements Outcome {
  OK
}

abstract class Fault extends RuntimeException {
  int code;
}

class Declined extends Fault {
  String msg;

  @Override
  public String getMessage() {
    return msg;
  }
}

class Undeclared extends IllegalStateException {}
