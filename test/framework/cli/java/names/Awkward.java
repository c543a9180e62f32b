package names.tandem.google.namespace;

import java.io.Serializable;
import java.util.List;
import java.util.Map;

/** Names that are fine in Java and trouble for protoc or for C++. */
public interface Awkward extends Finder<Long> {
  interface Nested {
    void ping();
  }

  class Awkward$Twin implements Serializable {}

  Words delete(message message, Swap swap, Awkward$Twin twin, Exit exit, Names names);

  void get$Value();

  void getValue();

  void URL();

  void deleteRequest();

  void when(java.util.Date date);

  void when(java.sql.Date date);

  @Override
  String find(Long key);
}

interface Finder<K> {
  Object find(K key);
}

class message implements Serializable {}

class Swap implements Serializable {}

class LogEntry implements Serializable {}

class StringList implements Serializable {}

enum Exit {
  SUCCESS,
  UNSPECIFIED,
  paid,
  PAID,
  A$B,
  _1,
  A_B,
  AB
}

class Words implements Serializable {
  int delete;
  int requires;
  int errno;
  int message;
  int optional;
  int descriptor;
  int tandem;
}

class Names implements Serializable {
  int $price;
  int $;
  int _id;
  int userId;
  int userID;
  int user_id;
  int URLText;
  int line2Total;
  int gr\u00f6\u00dfe;
  List<List<String>> items;
  int itemsSize;
  boolean hasNext;
  String next;
  StringList list;
  Map<String, LogEntry> log;
}
