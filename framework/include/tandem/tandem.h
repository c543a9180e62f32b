#pragma once

// All that a program needs to export and refer to services, and to bring its own extensions.

// IWYU pragma: begin_exports
#include "tandem/application.h"
#include "tandem/attachments.h"
#include "tandem/batch.h"
#include "tandem/call.h"
#include "tandem/channel.h"
#include "tandem/cluster.h"
#include "tandem/combinators.h"
#include "tandem/coroutine.h"
#include "tandem/dispatcher.h"
#include "tandem/executor.h"
#include "tandem/extension.h"
#include "tandem/future.h"
#include "tandem/invoker.h"
#include "tandem/java_exception.h"
#include "tandem/java_value.h"
#include "tandem/limiter.h"
#include "tandem/logging.h"
#include "tandem/metrics.h"
#include "tandem/pool.h"
#include "tandem/protocol.h"
#include "tandem/provider.h"
#include "tandem/registry.h"
#include "tandem/responder.h"
#include "tandem/serialization.h"
#include "tandem/span.h"
#include "tandem/streams.h"
#include "tandem/url.h"
// IWYU pragma: end_exports
