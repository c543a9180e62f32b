package org.example.interop.grpc;

import com.google.protobuf.ByteString;
import io.grpc.Codec;
import io.grpc.Decompressor;
import io.grpc.DecompressorRegistry;
import io.grpc.InsecureServerCredentials;
import io.grpc.Server;
import io.grpc.ServerCredentials;
import io.grpc.Status;
import io.grpc.TlsServerCredentials;
import io.grpc.health.v1.HealthCheckResponse.ServingStatus;
import io.grpc.netty.NettyServerBuilder;
import io.grpc.protobuf.services.HealthStatusManager;
import io.grpc.stub.ServerCallStreamObserver;
import io.grpc.stub.StreamObserver;
import io.grpc.testing.TlsTesting;
import io.grpc.testing.integration.EmptyProtos.Empty;
import io.grpc.testing.integration.Messages.Payload;
import io.grpc.testing.integration.Messages.ResponseParameters;
import io.grpc.testing.integration.Messages.SimpleRequest;
import io.grpc.testing.integration.Messages.SimpleResponse;
import io.grpc.testing.integration.Messages.StreamingInputCallRequest;
import io.grpc.testing.integration.Messages.StreamingInputCallResponse;
import io.grpc.testing.integration.Messages.StreamingOutputCallRequest;
import io.grpc.testing.integration.Messages.StreamingOutputCallResponse;
import io.grpc.testing.integration.TestServiceGrpc;
import io.grpc.testing.integration.TestServiceImpl;
import java.io.FilterInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.net.InetSocketAddress;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;

/** Ordinary grpc-java servers, for what the official interop server leaves out. */
final class StockServers {
  /** Serves the official service, and a health service that knows `name` to have `status`. */
  static Server startHealth(String name, String status) throws IOException {
    HealthStatusManager health = new HealthStatusManager();
    health.setStatus(name, ServingStatus.valueOf(status));
    return onLoopback(false)
        .addService(new TestServiceImpl(Executors.newSingleThreadScheduledExecutor()))
        .addService(health.getHealthService())
        .build()
        .start();
  }

  /** Serves the official service, with `millis` for the usual five minutes between pings. */
  static Server startAllowingPings(long millis) throws IOException {
    return onLoopback(false)
        .permitKeepAliveTime(millis, TimeUnit.MILLISECONDS)
        .addService(new TestServiceImpl(Executors.newSingleThreadScheduledExecutor()))
        .build()
        .start();
  }

  /** Serves the compression cases, heeding what each message says about compression. */
  static Server startCompression(boolean tls) throws IOException {
    return onLoopback(tls)
        .decompressorRegistry(DecompressorRegistry.emptyInstance().with(new WatchedGzip(), true))
        .addService(new CompressionService())
        .build()
        .start();
  }

  private static NettyServerBuilder onLoopback(boolean tls) throws IOException {
    ServerCredentials credentials =
        tls
            ? TlsServerCredentials.create(
                TlsTesting.loadCert("server1.pem"), TlsTesting.loadCert("server1.key"))
            : InsecureServerCredentials.create();
    return NettyServerBuilder.forAddress(new InetSocketAddress("127.0.0.1", 0), credentials);
  }

  /**
   * grpc-java does not tell a handler whether a message was compressed. But it inflates a message
   * while parsing it, on the thread that is about to hand it over.
   */
  private static final class WatchedGzip implements Decompressor {
    private static final ThreadLocal<Boolean> USED = ThreadLocal.withInitial(() -> false);

    /** Whether the message being handled was compressed. Ask once for each message. */
    static boolean takeUsed() {
      boolean used = USED.get();
      USED.remove();
      return used;
    }

    @Override
    public String getMessageEncoding() {
      return "gzip";
    }

    @Override
    public InputStream decompress(InputStream compressed) throws IOException {
      return new FilterInputStream(new Codec.Gzip().decompress(compressed)) {
        @Override
        public int read(byte[] into, int offset, int length) throws IOException {
          USED.set(true);
          return super.read(into, offset, length);
        }
      };
    }
  }

  private static final class CompressionService extends TestServiceGrpc.TestServiceImplBase {
    @Override
    public void emptyCall(Empty request, StreamObserver<Empty> reply) {
      reply.onNext(request);
      reply.onCompleted();
    }

    @Override
    public void unaryCall(SimpleRequest request, StreamObserver<SimpleResponse> reply) {
      if (!cameAsExpected(request.getExpectCompressed().getValue(), reply)) return;
      reply.onNext(
          SimpleResponse.newBuilder().setPayload(zeros(request.getResponseSize())).build());
      reply.onCompleted();
    }

    @Override
    public StreamObserver<StreamingInputCallRequest> streamingInputCall(
        StreamObserver<StreamingInputCallResponse> reply) {
      return new StreamObserver<>() {
        private int total;
        private boolean failed;

        @Override
        public void onNext(StreamingInputCallRequest request) {
          failed |= !cameAsExpected(request.getExpectCompressed().getValue(), reply);
          total += request.getPayload().getBody().size();
        }

        @Override
        public void onError(Throwable cancelled) {}

        @Override
        public void onCompleted() {
          if (failed) return;
          reply.onNext(
              StreamingInputCallResponse.newBuilder().setAggregatedPayloadSize(total).build());
          reply.onCompleted();
        }
      };
    }

    @Override
    public void streamingOutputCall(
        StreamingOutputCallRequest request, StreamObserver<StreamingOutputCallResponse> observer) {
      var replies = (ServerCallStreamObserver<StreamingOutputCallResponse>) observer;
      replies.setCompression("gzip");
      for (ResponseParameters wanted : request.getResponseParametersList()) {
        replies.setMessageCompression(wanted.getCompressed().getValue());
        replies.onNext(
            StreamingOutputCallResponse.newBuilder().setPayload(zeros(wanted.getSize())).build());
      }
      replies.onCompleted();
    }

    /** Fails the call and returns false unless the message came as `compressed` says. */
    private static boolean cameAsExpected(boolean compressed, StreamObserver<?> call) {
      if (WatchedGzip.takeUsed() == compressed) return true;
      String why = compressed ? "the request was not compressed" : "the request was compressed";
      call.onError(Status.INVALID_ARGUMENT.withDescription(why).asException());
      return false;
    }

    private static Payload zeros(int size) {
      return Payload.newBuilder().setBody(ByteString.copyFrom(new byte[size])).build();
    }
  }
}
