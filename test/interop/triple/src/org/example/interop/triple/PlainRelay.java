package org.example.interop.triple;

import org.apache.dubbo.common.stream.StreamObserver;

/** The service of relay.proto, as a Java user would declare it without the generator. */
public interface PlainRelay {
  Note say(Note request);

  void download(Note request, StreamObserver<Note> replies);

  StreamObserver<Note> upload(StreamObserver<Note> reply);

  StreamObserver<Note> chat(StreamObserver<Note> replies);
}
