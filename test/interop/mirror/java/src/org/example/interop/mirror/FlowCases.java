package org.example.interop.mirror;

import static org.example.interop.mirror.Values.MILLIS;
import static org.example.interop.mirror.Values.NINETEEN_DIGITS;
import static org.example.interop.mirror.Values.filledForm;
import static org.example.interop.mirror.Values.item;
import static org.example.interop.mirror.Values.list;
import static org.example.interop.mirror.Values.map;

import com.example.mirror.Flow;
import com.example.mirror.Form;
import com.example.mirror.Size;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Date;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.apache.dubbo.common.stream.StreamObserver;

/** Streaming calls. The result of each is the list of the elements that came before its end. */
final class FlowCases {
  private FlowCases() {}

  static List<Case> all() {
    return List.of(
        repeat("filled", filledForm()),
        repeat("initial values", new Form()),
        chat("scalars", list("tea 🍵", 5L, NINETEEN_DIGITS, 2.0, new Date(MILLIS))),
        chat("one class again and again", list(item("tea", 2), item("jam", 1), item("tea", 2))),
        chat("collections", list(list("a", null), map("id", 5L), new int[] {1})),
        chat("null", list("a", null, "b")),
        chat("100 elements", new ArrayList<>(Collections.nCopies(100, Size.SMALL))));
  }

  private static Case repeat(String name, Form form) {
    return Case.returning("repeat: " + name, list(form, form, form), endpoint -> {
      Collector<Form> replies = new Collector<>();
      endpoint.proxy(Flow.class).repeat(form, replies);
      return replies.await();
    });
  }

  private static Case chat(String name, List<Object> elements) {
    return Case.returning("chat: " + name, elements, endpoint -> {
      Collector<Object> replies = new Collector<>();
      StreamObserver<Object> requests = endpoint.proxy(Flow.class).chat(replies);
      elements.forEach(requests::onNext);
      requests.onCompleted();
      return replies.await();
    });
  }

  private static final class Collector<T> implements StreamObserver<T> {
    private final List<T> elements = new ArrayList<>();
    private final CompletableFuture<List<T>> ended = new CompletableFuture<>();

    @Override
    public void onNext(T element) {
      elements.add(element);
    }

    @Override
    public void onError(Throwable error) {
      ended.completeExceptionally(error);
    }

    @Override
    public void onCompleted() {
      ended.complete(elements);
    }

    List<T> await() throws ExecutionException, InterruptedException, TimeoutException {
      return ended.get(Endpoint.TIMEOUT_MILLIS, TimeUnit.MILLISECONDS);
    }
  }
}
