package org.example.interop.mirror;

import static org.example.interop.mirror.Values.NINETEEN_DIGITS;
import static org.example.interop.mirror.Values.item;
import static org.example.interop.mirror.Values.list;
import static org.example.interop.mirror.Values.with;

import com.example.mirror.RefusedException;
import com.example.mirror.ShopException;
import com.example.mirror.SoldOutException;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.UndeclaredThrowableException;
import java.util.ArrayList;
import java.util.List;
import java.util.NoSuchElementException;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeoutException;

/** Exceptions that the provider is given to throw, and ones that it makes itself. */
final class ExceptionCases {
  private final List<Case> cases = new ArrayList<>();

  private ExceptionCases() {}

  static List<Case> all() {
    ExceptionCases suite = new ExceptionCases();
    suite.addJdk();
    suite.addBusiness();
    suite.addChains();
    return suite.cases;
  }

  private void addJdk() {
    raise("RuntimeException", new RuntimeException("failed"));
    raise("IllegalArgumentException", new IllegalArgumentException("no such tea"));
    raise("NumberFormatException", new NumberFormatException("For input string: \"x\""));
    raise("UnsupportedOperationException", new UnsupportedOperationException("later"));
    raise("NoSuchElementException", new NoSuchElementException("empty"));
    raise("no message", new NullPointerException());
    raise("empty message", new IllegalStateException(""));
    raise("mixed text", new IllegalStateException("库存不足 🍵\nsecond line"));
    raise("no stack trace",
        with(new IllegalStateException("bare"), e -> e.setStackTrace(new StackTraceElement[0])));
    raise("undeclared Exception", new Exception("checked"));
    raise("undeclared IOException", new IOException("disk full"));
    raise("undeclared TimeoutException", new TimeoutException("slow"));
  }

  private void addBusiness() {
    raise("own fields", new ShopException(409, "sold out"));
    raise("own fields at zero", new ShopException());
    raise("subclass", soldOut());
    raise("list in a field", with(soldOut(), e -> e.orders = list(5L, NINETEEN_DIGITS)));
    raise("checked", new RefusedException("closed"));
    raise("checked with a field", with(new RefusedException("closed"), e -> e.reason = "holiday"));
    raise("checked without a message", new RefusedException());
    refuse("refuse", 409, "sold out");
    refuse("refuse with mixed text", -1, "库存不足 🍵");
    refuse("refuse with zeros", 0, null);
  }

  private void addChains() {
    raise("cause", new IllegalStateException("outer", new IllegalArgumentException("inner")));
    raise("message taken from the cause", new RuntimeException(new IOException("inner")));
    raise("three causes", new RuntimeException("a",
        new IllegalStateException("b", new RuntimeException("c", new IOException("d")))));
    raise("business cause", new RuntimeException("outer", soldOut()));
    raise("business with a cause",
        new ShopException(500, "outer").initCause(new IllegalStateException("inner")));
    raise("checked with a cause", new RefusedException("outer").initCause(soldOut()));
    raise("Error as cause", new RuntimeException("outer", new OutOfMemoryError("heap")));
    raise("suppressed", with(new IllegalStateException("body"),
        e -> e.addSuppressed(new IllegalArgumentException("close"))));
    raise("suppressed business", with(new ShopException(1, "body"), e -> {
      e.addSuppressed(soldOut());
      e.addSuppressed(new RefusedException("close"));
    }));
    raise("cause also suppressed", with(new RuntimeException("outer", soldOut()),
        e -> e.addSuppressed(e.getCause())));
    raise("InvocationTargetException", new InvocationTargetException(soldOut()));
    raise("UndeclaredThrowableException", new UndeclaredThrowableException(new IOException("io")));
    raise("both reflection wrappers",
        new UndeclaredThrowableException(new InvocationTargetException(soldOut())));
    raise("ExecutionException", new ExecutionException(soldOut()));
    raise("CompletionException", new CompletionException(soldOut()));
    raise("UncheckedIOException", new UncheckedIOException("read", new IOException("io")));
  }

  private static SoldOutException soldOut() {
    SoldOutException exception = new SoldOutException();
    exception.code = 410;
    exception.msg = "no tea";
    exception.item = item("tea", 2);
    return exception;
  }

  private void raise(String name, Throwable exception) {
    cases.add(Case.throwing(name, exception, endpoint -> {
      endpoint.mirror().raise(exception);
      return null;
    }));
  }

  private void refuse(String name, int code, String text) {
    cases.add(Case.throwing(name, new ShopException(code, text), endpoint -> {
      endpoint.mirror().refuse(code, text);
      return null;
    }));
  }
}
