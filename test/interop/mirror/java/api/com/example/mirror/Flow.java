package com.example.mirror;

import org.apache.dubbo.common.stream.StreamObserver;

/** The streaming methods, which need tri:// and Dubbo 3. */
public interface Flow {
  /** Sends the value three times, then completes. */
  void repeat(Form value, StreamObserver<Form> out);

  /** Sends back each element, and completes when the caller does. */
  StreamObserver<Object> chat(StreamObserver<Object> out);
}
