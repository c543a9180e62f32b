#include "spi/base/text.h"
