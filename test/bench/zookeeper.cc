// Runs a ZooKeeper on loopback until standard input closes, and prints its URL.

#include <iostream>
#include <limits>

#include "test/support/zookeeper_server.h"

int main() {
  const tandem::test::ZooKeeperServer server;
  std::cout << server.url() << std::endl;
  std::cin.ignore(std::numeric_limits<std::streamsize>::max());
}
