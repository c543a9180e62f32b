package org.apache.dubbo.common.stream;

/** The files of this folder stand for libraries whose jars an import is not given. */
public interface StreamObserver<T> {
  void onNext(T data);
}
