// Calls demo.Greeter once and prints the reply:  greeter_consumer [url [name]]

#include <iostream>

#include "greeter.tandem.h"
#include "tandem/tandem.h"

int main(int argc, char** argv) {
  tandem::Application app("greeter-consumer");
  const char* url = argc > 1 ? argv[1] : "dubbo://127.0.0.1:20880";
  const auto greeter = app.Refer<demo::GreeterConsumer>(url);

  demo::HelloRequest request;
  request.set_name(argc > 2 ? argv[2] : "world");
  const auto reply = greeter.ok() ? greeter->SayHello(request) : greeter.status();

  if (!reply.ok()) std::cerr << reply.status() << '\n';
  if (reply.ok()) std::cout << reply->message() << '\n';
  return reply.ok() ? 0 : 1;
}
