package org.example.bench;

import bench.EchoOuterClass.Payload;

/** The service of echo.proto. */
public interface Echo {
  Payload call(Payload request);
}
