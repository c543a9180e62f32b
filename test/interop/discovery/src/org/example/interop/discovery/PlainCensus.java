package org.example.interop.discovery;

/** The service of census.proto, as a Java user would declare it without the generator. */
public interface PlainCensus {
  Answer visit(Question question);
}
