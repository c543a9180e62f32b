package com.example.mirror;

import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;

/** Hands back what it is given. A method without a comment returns its argument. */
public interface Mirror {
  Object any(Object value);

  Map<String, Object> extras(Map<String, Object> value);

  Result<?> result(Result<?> value);

  List<String> strings(List<String> value);

  Basket basket(Basket value);

  Visitor visitor(Visitor value);

  Tree tree(Tree value);

  Form form(Form value);

  /** Returns {@code new Form()}. */
  Form blank();

  CompletableFuture<Basket> later(Basket value);

  /** Returns "none". */
  String over();

  /** Returns "int". */
  String over(int n);

  /** Returns "String". */
  String over(String text);

  /** Returns "Form,int". */
  String over(Form form, int n);

  /** Returns the sum. */
  long add(long a, int b);

  /** Throws its argument. */
  void raise(Throwable value) throws RefusedException;

  /** Throws {@code new ShopException(code, text)}. */
  void refuse(int code, String text) throws ShopException;

  /** Copies each attachment whose key starts with "mirror-" from the request to the reply. */
  void reflectAttachments();
}
