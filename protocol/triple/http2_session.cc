#include "protocol/triple/http2_session.h"

#include <endian.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <new>
#include <utility>

#include "protocol/triple/http2_stream.h"
#include "remoting/transport/channel_context.h"
#include "spi/base/recycler.h"
#include "spi/base/text.h"

namespace tandem::triple {
namespace {

// Streams limit what is held, so the connection's own window only has to be out of their way.
constexpr int32_t kConnectionWindow = 16 << 20;
// Frames are made only this far ahead of the socket. The rest stay with their streams, where a
// short reply can still overtake a long one.
constexpr size_t kMostUnwritten = 512 * 1024;
constexpr size_t kFrameHeaderSize = 9;

// About what nghttp2 and we keep for an open stream, and for a frame that waits to be made.
constexpr size_t kStreamWeight = 2 * 1024;
constexpr size_t kFrameWeight = 256;

std::string_view View(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

// nghttp2 makes a dozen blocks for each call, and does not say their size when it frees them.
struct alignas(std::max_align_t) BlockHeader {
  size_t size;
};

void* Allocate(size_t size, void* /*user*/) noexcept {
  try {
    return new (AllocateRecycled(sizeof(BlockHeader) + size)) BlockHeader{size} + 1;
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

void Free(void* block, void* /*user*/) noexcept {
  if (block == nullptr) return;
  BlockHeader* const header = static_cast<BlockHeader*>(block) - 1;
  Recycle(header, sizeof(BlockHeader) + header->size);
}

void* AllocateZeroed(size_t count, size_t size, void* user) noexcept {
  void* const block = Allocate(count * size, user);
  return block != nullptr ? std::memset(block, 0, count * size) : nullptr;
}

void* Reallocate(void* old, size_t size, void* user) noexcept {
  void* const block = Allocate(size, user);
  if (block == nullptr || old == nullptr) return block;
  std::memcpy(block, old, std::min(size, (static_cast<BlockHeader*>(old) - 1)->size));
  Free(old, user);
  return block;
}

uint8_t* Raw(std::string_view text) {
  return reinterpret_cast<uint8_t*>(const_cast<char*>(text.data()));
}

}  // namespace

void HeaderBlock::Add(std::string_view name, std::string_view value) {
  // No two calls share these, and in HPACK's table they would push out those that all do.
  const bool unique =
      name == "traceparent" || name == "b3" || name == "x-b3-traceid" || name == "x-b3-spanid";
  const uint8_t flags = unique ? NGHTTP2_NV_FLAG_NO_INDEX : NGHTTP2_NV_FLAG_NONE;
  fields_.push_back({Raw(name), Raw(value), name.size(), value.size(), flags});
}

void HeaderBlock::AddConstant(std::string_view name, std::string_view value) {
  Add(name, value);
  fields_.back().flags |= NGHTTP2_NV_FLAG_NO_COPY_NAME | NGHTTP2_NV_FLAG_NO_COPY_VALUE;
}

void HeaderBlock::AddConstant(const Headers& headers) {
  for (const auto& [name, value] : headers) AddConstant(name, value);
}

void HeaderBlock::Add(const Headers& headers) {
  for (const auto& [name, value] : headers) Add(name, value);
}

struct Http2Session::Callbacks {
  static Http2Session& Of(void* user) { return *static_cast<Http2Session*>(user); }

  static int OnHeader(nghttp2_session*, const nghttp2_frame* frame, const uint8_t* name,
                      size_t name_size, const uint8_t* value, size_t value_size, uint8_t /*flags*/,
                      void* user) {
    if (Http2Stream* stream = Of(user).Find(frame->hd.stream_id)) {
      stream->OnHeader(View(name, name_size), View(value, value_size));
    }
    return 0;
  }

  explicit Callbacks(Side side) {
    if (nghttp2_session_callbacks_new(&table) != 0) throw std::bad_alloc();
    nghttp2_session_callbacks_set_on_begin_headers_callback(
        table, [](nghttp2_session*, const nghttp2_frame* frame, void* user) {
          if (frame->headers.cat == NGHTTP2_HCAT_REQUEST) Of(user).OnNewStream(frame->hd.stream_id);
          return 0;
        });
    nghttp2_session_callbacks_set_on_header_callback(table, OnHeader);
    // A Java provider puts line breaks in `grpc-message`.
    if (side == Side::kConsumer)
      nghttp2_session_callbacks_set_on_invalid_header_callback(table, OnHeader);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(
        table,
        [](nghttp2_session*, uint8_t, int32_t id, const uint8_t* data, size_t size, void* user) {
          Of(user).OnData(id, View(data, size));
          return 0;
        });
    nghttp2_session_callbacks_set_send_data_callback(
        table,
        [](nghttp2_session*, nghttp2_frame* frame, const uint8_t* header, size_t size,
           nghttp2_data_source*, void* user) -> int {
          return Of(user).SendData(frame->hd.stream_id, View(header, kFrameHeaderSize), size);
        });
    nghttp2_session_callbacks_set_on_frame_recv_callback(
        table, [](nghttp2_session*, const nghttp2_frame* frame, void* user) {
          return Of(user).OnFrame(*frame);
        });
    nghttp2_session_callbacks_set_on_frame_send_callback(
        table, [](nghttp2_session*, const nghttp2_frame* frame, void* user) {
          Of(user).OnFrameSent(*frame);
          return 0;
        });
    nghttp2_session_callbacks_set_on_stream_close_callback(
        table, [](nghttp2_session*, int32_t id, uint32_t code, void* user) {
          Of(user).OnStreamClosed(id, code);
          return 0;
        });

    if (nghttp2_option_new(&options) != 0) throw std::bad_alloc();
    nghttp2_option_set_no_auto_window_update(options, 1);
    nghttp2_option_set_no_closed_streams(options, 1);
    nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(options, 1);
    // Ours comes first, and says why.
    nghttp2_option_set_stream_reset_rate_limit(options, UINT32_MAX, UINT32_MAX);
#if NGHTTP2_VERSION_NUM >= 0x014300
    // It counts the DATA that was on its way when a call was cancelled or refused.
    nghttp2_option_set_glitch_rate_limit(options, UINT32_MAX, UINT32_MAX);
#endif
  }
  Callbacks(const Callbacks&) = delete;
  Callbacks& operator=(const Callbacks&) = delete;
  ~Callbacks() {
    nghttp2_session_callbacks_del(table);
    nghttp2_option_del(options);
  }

  nghttp2_session_callbacks* table = nullptr;
  nghttp2_option* options = nullptr;
};

const nghttp2_data_provider& Http2Session::data_provider() {
  static constexpr nghttp2_data_provider kProvider = {
      .source = {},
      .read_callback = [](nghttp2_session*, int32_t id, uint8_t* /*buffer*/, size_t size,
                          uint32_t* flags, nghttp2_data_source*, void* user) -> ssize_t {
        Http2Stream* stream = Callbacks::Of(user).Find(id);
        if (stream == nullptr) return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
        return stream->Produce(size, *flags);
      }};
  return kProvider;
}

Http2Session::Http2Session(Side side) {
  const Callbacks callbacks(side);
  const auto create =
      side == Side::kProvider ? nghttp2_session_server_new3 : nghttp2_session_client_new3;
  nghttp2_mem memory{nullptr, Allocate, Free, AllocateZeroed, Reallocate};
  if (create(&session_, callbacks.table, this, callbacks.options, &memory) != 0)
    throw std::bad_alloc();

  const std::array<nghttp2_settings_entry, 4> settings = {{
      {kResetRateSetting, kAnyResetRate},
      {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, kStreamWindow},
      {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, kMaxHeaderBytes},
      side == Side::kProvider
          ? nghttp2_settings_entry{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, kMaxStreams}
          : nghttp2_settings_entry{NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
  }};
  nghttp2_submit_settings(session_, NGHTTP2_FLAG_NONE, settings.data(), settings.size());
  nghttp2_session_set_local_window_size(session_, NGHTTP2_FLAG_NONE, 0, kConnectionWindow);
}

Http2Session::~Http2Session() { nghttp2_session_del(session_); }

void Http2Session::OnOpen(Connection& connection) {
  connection_ = &connection;
  connection.ReportWrites();
  memory_ = MemoryCharge(connection.back_pressure().input());
  ScheduleSend();
}

void Http2Session::OnClosed() {
  nghttp2_session_del(std::exchange(session_, nullptr));
  last_found_ = nullptr;
  for (const auto& [id, stream] : std::exchange(streams_, {})) stream->Close(std::nullopt);
  memory_.Set(0);
}

void Http2Session::ForEachStream(absl::FunctionRef<void(Http2Stream&)> visit) const {
  for (const auto& [id, stream] : streams_) visit(*stream);
}

size_t Http2Session::AwaitedBytes() const {
  size_t bytes = 0;
  ForEachStream([&](const Http2Stream& stream) {
    if (stream.unsent() > 0) bytes += stream.output_.size();
    if (stream.WantsInput() && !starved_.contains(stream.id())) {
      bytes +=
          stream.assembling_ + (stream.AwaitsRequest() ? kStreamWeight + stream.head_bytes_ : 0);
    }
  });
  return bytes;
}

void Http2Session::OnRoom() {
  if (!open()) return;
  starved_.clear();
  ForEachStream([&](Http2Stream& stream) {
    Credit(stream);
    if (stream.messages_ != nullptr) stream.messages_->Recheck();
  });
  ScheduleSend();
}

Http2Stream* Http2Session::Find(int32_t id) const {
  if (last_found_ != nullptr && last_found_->id() == id) return last_found_;
  const auto found = streams_.find(id);
  return last_found_ = found == streams_.end() ? nullptr : found->second.get();
}

void Http2Session::Adopt(int32_t id, std::shared_ptr<Http2Stream> stream) {
  stream->Open(*this, id);
  ++idle_frames_left_;  // A caller may cancel each call that it makes.
  last_found_ = stream.get();
  streams_.emplace(id, std::move(stream));
}

absl::Status Http2Session::Decode(Connection& connection, std::string_view bytes,
                                  std::vector<MessagePtr>& messages) {
  messages_ = &messages;
  const ssize_t taken = nghttp2_session_mem_recv(session_, Raw(bytes), bytes.size());
  messages_ = nullptr;
  Recount();
  ScheduleSend();
  if (connection.side() == Side::kProvider && send_stalled_ &&
      nghttp2_session_get_outbound_queue_size(session_) > kMostQueuedFrames) {
    return absl::ResourceExhaustedError(
        "the peer opens streams faster than it reads their answers");
  }
  if (taken >= 0) return absl::OkStatus();

  if (taken == NGHTTP2_ERR_FLOODED) {
    fault_.Update(absl::ResourceExhaustedError(
        "the peer sends pings or settings faster than it reads their answers"));
  }
  fault_.Update(absl::InvalidArgumentError(
      Cat("the peer broke HTTP/2: ", nghttp2_strerror(static_cast<int>(taken)))));
  return fault_;
}

void Http2Session::OnData(int32_t id, std::string_view bytes) {
  nghttp2_session_consume_connection(session_, bytes.size());
  Http2Stream* stream = Find(id);
  if (stream == nullptr) return;
  stream->window_used_ += bytes.size();
  stream->OnData(bytes);
  Credit(*stream);
}

int Http2Session::OnFrame(const nghttp2_frame& frame) {
  const uint8_t type = frame.hd.type;
  if (type == NGHTTP2_RST_STREAM || type == NGHTTP2_PING || type == NGHTTP2_SETTINGS) {
    if (connection_->side() == Side::kProvider && !AdmitIdleFrame())
      return NGHTTP2_ERR_CALLBACK_FAILURE;
  }
  if (type == NGHTTP2_SETTINGS && !std::exchange(has_peer_settings_, true)) {
    for (const nghttp2_settings_entry& entry : std::span(frame.settings.iv, frame.settings.niv)) {
      if (entry.settings_id == kResetRateSetting) peer_reset_rate_ = entry.value;
    }
  }
  if (type == NGHTTP2_SETTINGS && (frame.hd.flags & NGHTTP2_FLAG_ACK) != 0 && has_narrowed_) {
    // What was too little to give back may be all of a narrower window.
    for (const auto& [id, stream] : streams_) nghttp2_session_consume_stream(session_, id, 0);
  }
  if (frame.hd.stream_id == 0) OnControl(frame);
  Http2Stream* stream = Find(frame.hd.stream_id);
  if (stream == nullptr || (type != NGHTTP2_HEADERS && type != NGHTTP2_DATA)) return 0;
  const bool last = (frame.hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
  if (type == NGHTTP2_HEADERS) stream->OnHeadersEnd(last);
  if (last) stream->OnInputEnd();
  return 0;
}

// A fatal error leaves nghttp2 unfit to write, so the GOAWAY that says why is made here.
bool Http2Session::AdmitIdleFrame() {
  const Deadline now = connection_->last_activity();
  const std::chrono::duration<double> passed = now - std::exchange(idle_frames_counted_, now);
  idle_frames_left_ =
      std::min(kIdleFrameBurst, idle_frames_left_ + (passed.count() * kIdleFramesPerSecond));
  if (--idle_frames_left_ >= 0) return true;

  fault_ = absl::ResourceExhaustedError(Cat("the peer sent more than ", kIdleFramesPerSecond,
                                            " resets, pings and settings a second"));
  const auto number = [](uint32_t value) {
    value = htobe32(value);
    return std::string(reinterpret_cast<const char*>(&value), sizeof value);
  };
  const std::string body = Cat(number(nghttp2_session_get_last_proc_stream_id(session_)),
                               number(NGHTTP2_ENHANCE_YOUR_CALM), fault_.message());
  connection_->Send(
      Cat(number(body.size() << 8 | NGHTTP2_GOAWAY), std::string(1, '\0'), number(0), body),
      std::nullopt);
  return false;
}

void Http2Session::OnFrameSent(const nghttp2_frame& frame) {
  if (frame.hd.type == NGHTTP2_GOAWAY && frame.goaway.error_code != NGHTTP2_NO_ERROR) {
    fault_.Update(absl::InvalidArgumentError(
        Cat("the peer broke HTTP/2: ", nghttp2_http2_strerror(frame.goaway.error_code), " ",
            View(frame.goaway.opaque_data, frame.goaway.opaque_data_len))));
  }
  if (frame.hd.type != NGHTTP2_HEADERS && frame.hd.type != NGHTTP2_DATA) return;
  ++idle_frames_left_;  // gRPC pings as data arrives, to measure the link.
  if (Http2Stream* stream = Find(frame.hd.stream_id)) {
    stream->OnFrameSent((frame.hd.flags & NGHTTP2_FLAG_END_STREAM) != 0);
  }
}

void Http2Session::OnStreamClosed(int32_t id, uint32_t code) {
  const auto entry = streams_.extract(id);
  if (entry.empty()) return;
  last_found_ = nullptr;
  SetAssembling(*entry.mapped(), 0);
  entry.mapped()->Close(code);
  OnFewerStreams();
}

void Http2Session::Credit(Http2Stream& stream) {
  if (stream.window_used_ == 0 || !stream.WantsInput()) return;
  if (stream.assembling_ > 0 && !MayAssemble(stream)) {
    starved_.insert(stream.id());
    return;
  }
  nghttp2_session_consume_stream(session_, stream.id(), std::exchange(stream.window_used_, 0));
  if (narrow_ && stream.assembling_ > 0 &&
      nghttp2_session_get_stream_effective_local_window_size(session_, stream.id()) <
          kStreamWindow) {
    nghttp2_session_set_local_window_size(session_, NGHTTP2_FLAG_NONE, stream.id(), kStreamWindow);
  }
}

bool Http2Session::MayAssemble(const Http2Stream& stream) {
  const BackPressure::Credit credit = connection_->back_pressure().AskForCredit();
  if (credit == BackPressure::Credit::kNone) return false;
  if (credit == BackPressure::Credit::kAll && assembling_ <= kMaxAssembling) return true;
  const Http2Stream* const priority_stream = Find(priority_stream_);
  if (priority_stream == nullptr || !priority_stream->WantsInput()) priority_stream_ = stream.id();
  return priority_stream_ == stream.id();
}

void Http2Session::SetAssembling(Http2Stream& stream, size_t bytes) {
  const size_t before = std::exchange(stream.assembling_, bytes);
  assembling_ += bytes - before;
  if (bytes >= before) return;
  if (priority_stream_ == stream.id()) priority_stream_ = 0;
  for (const int32_t id : std::exchange(starved_, {})) {
    if (Http2Stream* starved = Find(id)) Credit(*starved);
  }
}

void Http2Session::SetHeadBytes(Http2Stream& stream, size_t bytes) {
  head_bytes_ += bytes - std::exchange(stream.head_bytes_, bytes);
}

void Http2Session::Recount() {
  memory_.Set(assembling_ + head_bytes_ + (streams_.size() * kStreamWeight) +
              (nghttp2_session_get_outbound_queue_size(session_) * kFrameWeight));
  connection_->back_pressure().SetUnfinished(memory_.bytes());
}

// Otherwise a busy peer's new streams would keep it at the share that it has, and others without.
void Http2Session::AdjustInitialWindow() {
  const MemoryAccount& input = connection_->back_pressure().input();
  if (narrow_ ? !input.HasAmpleRoom() : input.HasRoom()) return;
  narrow_ = !narrow_;
  has_narrowed_ = true;
  const nghttp2_settings_entry window = {
      NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE,
      static_cast<uint32_t>(narrow_ ? kNarrowWindow : kStreamWindow)};
  nghttp2_submit_settings(session_, NGHTTP2_FLAG_NONE, &window, 1);
}

void Http2Session::SendHeartbeat(Connection& /*connection*/) {
  nghttp2_submit_ping(session_, NGHTTP2_FLAG_NONE, nullptr);
  ScheduleSend();
}

void Http2Session::Report(const MessageInfo& message) {
  if (connection_->handler().wants_sent()) reports_.push_back(message);
}

void Http2Session::ScheduleSend() {
  if (std::exchange(send_scheduled_, true)) return;
  connection_->loop().Post([this, owner = connection_->self()] { Send(); });
}

void Http2Session::OnWritten() {
  if (send_stalled_ && connection_->unsent_bytes() < kMostUnwritten) ScheduleSend();
}

bool Http2Session::HasRoomForOutput() const {
  return output_.size() + connection_->unsent_bytes() < kMostUnwritten;
}

// A stream's bytes are copied only this once on their way to the socket.
int Http2Session::SendData(int32_t id, std::string_view header, size_t size) {
  Http2Stream* const stream = Find(id);
  if (stream == nullptr) return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
  if (stream->unsent() > size) output_.reserve(kMostUnwritten + (2 * size));
  output_ += header;
  stream->TakeOutput(size, output_);
  return HasRoomForOutput() ? 0 : NGHTTP2_ERR_PAUSE;
}

void Http2Session::Send() {
  send_scheduled_ = false;
  if (!open()) return;
  AdjustInitialWindow();
  ReuseSpareString(output_);
  ssize_t size = 1;
  while (size > 0 && HasRoomForOutput()) {
    const uint8_t* data = nullptr;
    size = nghttp2_session_mem_send(session_, &data);
    if (size > 0) output_ += View(data, size);
  }
  send_stalled_ = !HasRoomForOutput();
  Recount();
  std::string bytes = std::exchange(output_, {});
  bytes.empty() ? KeepAsSpareString(bytes) : connection_->Send(std::move(bytes), std::nullopt);
  for (const MessageInfo& message : std::exchange(reports_, {})) connection_->Enqueue("", message);

  if (size < 0) fault_.Update(absl::InternalError(nghttp2_strerror(static_cast<int>(size))));
  if (!fault_.ok()) return connection_->Fail(fault_);
  if (nghttp2_session_want_read(session_) == 0 && nghttp2_session_want_write(session_) == 0 &&
      !std::exchange(finished_, true)) {
    connection_->CloseWhenFlushed();
  }
}

}  // namespace tandem::triple
