#pragma once

// Which serialization a consumer uses. As in Java it is the first of `prefer.serialization` that it
// has, else `serialization`; and for each key, its own value outranks its provider's.

#include <string_view>

#include "google/protobuf/descriptor.h"
#include "tandem/extension.h"
#include "tandem/url.h"

namespace tandem {

// Whether its calls are made of Java's plain objects, unless they are sent as protobuf.
bool SendsObjects(const google::protobuf::ServiceDescriptor& service);

// What a provider lists as `prefer.serialization`.
std::string_view OfferedSerializations(const google::protobuf::ServiceDescriptor& service);

// Gives `consumer` those of its provider's keys that it lacks and can follow.
void AdoptSerialization(const Url& provider, const google::protobuf::ServiceDescriptor& service,
                        Url& consumer);

// `consumer`, with the choice under `serialization`.
Url WithChosenSerialization(Url consumer, const google::protobuf::ServiceDescriptor& service,
                            const ExtensionRegistry& extensions);

}  // namespace tandem
