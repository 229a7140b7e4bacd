// The JSON that sbx-serve writes.
#pragma once

#include <string>
#include <vector>

#include "serve/model.hpp"
#include "serve/problem.hpp"
#include "serve/runner/catalog.hpp"

namespace sbx::serve {

struct LogPage {
  std::string bytes;
  Bytes offset = 0;
  bool truncated = false;  // the job wrote more than was kept
  bool complete = false;   // nothing follows this page, and nothing will
  bool base64 = false;
};

std::string job_document(const Job& job);
std::string job_list_document(const std::vector<Job>& jobs, bool more);
std::string artifact_list_document(const Job& job);
// As text, the page ends before a character that is not whole yet, and bad UTF-8 becomes U+FFFD.
std::string log_document(LogPage page);
std::string input_document(const StoredFile& input);
std::string runtime_list_document(const std::vector<Runtime>& runtimes);
std::string problem_document(const Problem& problem);
std::string tenant_list_document(const std::vector<Tenant>& tenants);
std::string audit_document(const AuditRecord& record);

}  // namespace sbx::serve
