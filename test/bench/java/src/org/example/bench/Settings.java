package org.example.bench;

/** One run, as a line of flags such as `--port=20880 --server_pid=7 --work=rank`. */
final class Settings {
  int port;
  long serverPid;
  String work = "echo";
  String scheme = "dubbo";
  String form = "blocking";
  int inFlight = 1;
  int payloadBytes = 64;
  double warmUp = 0.25;
  double seconds = 1;

  /** hessian2, fastjson2 or protobuf. The default is the faster of those that can carry the work. */
  String serialization;

  Settings(String line) {
    for (String flag : line.strip().split("\\s+")) {
      String[] parts = flag.split("=", 2);
      require(parts.length == 2, "a flag is --name=value, not " + flag);
      set(parts[0], parts[1]);
    }
    require(port > 0 && serverPid > 0, "--port and --server_pid are required");
    require(form.equals("blocking") || isCallback(), "--form is blocking or callback, not " + form);
    require(inFlight >= 1, "--in_flight must be at least 1");
    require(
        !work.equals("echo") || payloadBytes >= Long.BYTES,
        "--payload_bytes must be at least 8, to hold a stamp");
    if (serialization == null) {
      // protobuf costs more for each call, and hessian2 for each byte of a message.
      boolean large = work.equals("rank") || (work.equals("echo") && payloadBytes > 1024);
      serialization = large ? "protobuf" : "hessian2";
    }
  }

  boolean isCallback() {
    return form.equals("callback");
  }

  private void set(String name, String value) {
    switch (name) {
      case "--port":
        port = Integer.parseInt(value);
        break;
      case "--server_pid":
        serverPid = Long.parseLong(value);
        break;
      case "--work":
        work = value;
        break;
      case "--scheme":
        scheme = value;
        break;
      case "--form":
        form = value;
        break;
      case "--in_flight":
        inFlight = Integer.parseInt(value);
        break;
      case "--payload_bytes":
        payloadBytes = Integer.parseInt(value);
        break;
      case "--warm_up":
        warmUp = Double.parseDouble(value);
        break;
      case "--seconds":
        seconds = Double.parseDouble(value);
        break;
      case "--serialization":
        serialization = value;
        break;
      default:
        throw new IllegalArgumentException("unknown flag " + name);
    }
  }

  private static void require(boolean condition, String message) {
    if (!condition) {
      throw new IllegalArgumentException(message);
    }
  }
}
