package org.example.interop.mirror;

import com.example.mirror.Flow;
import com.example.mirror.Form;
import org.apache.dubbo.common.stream.StreamObserver;

/** The Java provider of the streaming methods. */
final class FlowEcho implements Flow {
  @Override
  public void repeat(Form value, StreamObserver<Form> out) {
    for (int i = 0; i < 3; i++) {
      out.onNext(value);
    }
    out.onCompleted();
  }

  @Override
  public StreamObserver<Object> chat(StreamObserver<Object> out) {
    return new StreamObserver<>() {
      @Override
      public void onNext(Object value) {
        out.onNext(value);
      }

      @Override
      public void onError(Throwable error) {
        out.onError(error);
      }

      @Override
      public void onCompleted() {
        out.onCompleted();
      }
    };
  }
}
