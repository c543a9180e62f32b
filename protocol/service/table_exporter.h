#pragma once

#include <memory>
#include <utility>

#include "protocol/service/export_table.h"
#include "spi/base/status_macros.h"
#include "tandem/protocol.h"

namespace tandem {

// Keeps an endpoint in a table. The built-in protocols and ServiceHost export through one, so
// that a running service can be given other pools and filters. Threads: one at a time.
class TableExporter : public Exporter {
 public:
  TableExporter(Url url, std::shared_ptr<ExportTable> table, const DispatchPlan& plan,
                Transporter& transporter)
      : url_(std::move(url)), table_(std::move(table)), plan_(plan), transporter_(transporter) {}
  ~TableExporter() override { Withdraw(); }

  const Url& url() const final { return url_; }
  const Endpoint& endpoint() const { return *endpoint_; }

  // Sends new calls to `service`, as `url` says. Those that have come finish where they are. After
  // the first call, `url` must keep the service's names and the settings of its address.
  absl::Status Serve(const Url& url, std::shared_ptr<Service> service) {
    if (endpoint_ == nullptr) {
      TANDEM_RETURN_IF_ERROR(table_->Check(ServiceKey::Of(url, service->descriptor())));
    }
    TANDEM_ASSIGN_OR_RETURN(std::shared_ptr<const Endpoint> next,
                            Endpoint::Create(url, std::move(service), plan_, transporter_));
    if (endpoint_ == nullptr) {
      TANDEM_RETURN_IF_ERROR(table_->Add(next));
    } else {
      table_->Replace(*endpoint_, next);
    }
    endpoint_ = std::move(next);
    return absl::OkStatus();
  }

  // Rejects new calls.
  void Withdraw() {
    if (endpoint_ != nullptr) table_->Remove(*std::exchange(endpoint_, nullptr));
  }

 private:
  const Url url_;
  const std::shared_ptr<ExportTable> table_;
  const DispatchPlan plan_;
  Transporter& transporter_;
  std::shared_ptr<const Endpoint> endpoint_;
};

}  // namespace tandem
