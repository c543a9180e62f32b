package ledger;

import java.util.List;

/** The tests change this text, to see what importing again makes of a later version. */
public interface Ledger {
  Box<Entry> find(long id);

  Box<String> title();

  void post(List<Entry> entries, Source source);

  void close();
}

class Box<T> {
  T content;
}

class Entry {
  long id;
  String memo;
  int amount;
  Status status;
  Integer copies = 1;
  String author;
}

enum Status {
  OPEN,
  VOID,
  SETTLED
}

interface Source {}

class Bank implements Source {}

class Correction extends Entry {}
