package org.example.interop.mirror;

import com.example.mirror.Basket;
import com.example.mirror.Form;
import com.example.mirror.Mirror;
import com.example.mirror.Result;
import com.example.mirror.ShopException;
import com.example.mirror.Tree;
import com.example.mirror.Visitor;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.dubbo.rpc.RpcContext;

/** The Java provider, whose behaviour is the reference. Any thread may call it. */
final class Echo implements Mirror {
  private final AtomicLong exceptionsThrown = new AtomicLong();

  /** Tells an exception of raise or refuse from one that Dubbo threw before it got there. */
  long exceptionsThrown() {
    return exceptionsThrown.get();
  }

  @Override
  public Object any(Object value) {
    return value;
  }

  @Override
  public Map<String, Object> extras(Map<String, Object> value) {
    return value;
  }

  @Override
  public Result<?> result(Result<?> value) {
    return value;
  }

  @Override
  public List<String> strings(List<String> value) {
    return value;
  }

  @Override
  public Basket basket(Basket value) {
    return value;
  }

  @Override
  public Visitor visitor(Visitor value) {
    return value;
  }

  @Override
  public Tree tree(Tree value) {
    return value;
  }

  @Override
  public Form form(Form value) {
    return value;
  }

  @Override
  public Form blank() {
    return new Form();
  }

  @Override
  public CompletableFuture<Basket> later(Basket value) {
    return CompletableFuture.supplyAsync(() -> value);
  }

  @Override
  public String over() {
    return "none";
  }

  @Override
  public String over(int n) {
    return "int";
  }

  @Override
  public String over(String text) {
    return "String";
  }

  @Override
  public String over(Form form, int n) {
    return "Form,int";
  }

  @Override
  public long add(long a, int b) {
    return a + b;
  }

  @Override
  public void raise(Throwable value) {
    throwUnchecked(Objects.requireNonNull(value));
  }

  @Override
  public void refuse(int code, String text) {
    throwUnchecked(new ShopException(code, text));
  }

  @Override
  public void reflectAttachments() {
    Attachments.mirrored(RpcContext.getContext())
        .forEach(RpcContext.getServerContext()::setObjectAttachment);
  }

  @SuppressWarnings("unchecked")
  private <T extends Throwable> void throwUnchecked(Throwable exception) throws T {
    exceptionsThrown.incrementAndGet();
    throw (T) exception;
  }
}
