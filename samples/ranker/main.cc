// Serves until SIGINT or SIGTERM:  ranker OWN_URL USERS_URL ITEMS_URL TRENDS_URL

#include <iostream>

#include "ranker.h"

int main(int argc, char** argv) try {
  if (argc != 5) throw std::invalid_argument("give its own URL, and those of the three sources");
  tandem::Application app("ranker");
  const auto source = [&](int i) { return app.Refer<demo::FeaturesConsumer>(argv[i]).value(); };
  (void)app.Export(std::make_shared<Model>(), "inproc://model?threads=1&batch.size=32").value();
  const Ranker::Parts parts{source(2), source(3), source(4),
                            app.Refer<demo::ModelConsumer>("inproc://model").value(),
                            app.MakePool("cpu", "threads=2").value()};
  const auto exported = app.Export(std::make_shared<Ranker>(parts), argv[1]).value();
  std::cout << exported.url().ToString() << '\n' << std::flush;
  return app.Run().ok() ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
