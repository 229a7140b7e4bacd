// The operator's commands. They work on the database directly, whether or not a server runs.
#include <algorithm>

#include "base/failure.hpp"
#include "base/options.hpp"
#include "base/text.hpp"
#include "serve/api/documents.hpp"
#include "serve/commands.hpp"
#include "serve/db/tenants.hpp"
#include "serve/state_directory.hpp"

namespace sbx::serve {
namespace {

Tenant with_grants(Tenant tenant, const Options& options) {
  if (!options.profiles.empty()) tenant.profiles.clear();
  for (const std::string& name : options.profiles) {
    require_identifier(name, "profile");
    if (std::ranges::count(tenant.profiles, profile_name(name)) > 0) continue;
    tenant.profiles.push_back(profile_name(name));
  }
  tenant.quota = options.quota.value_or(tenant.quota);
  return tenant;
}

std::string tenant_table(const std::vector<Tenant>& tenants) {
  std::string table;
  for (const Tenant& tenant : tenants) {
    table += formatted("{:<20} {:<7} {} of {} bytes  {}\n", tenant.name,
                       tenant.revoked ? "revoked" : "active", tenant.stored, tenant.quota,
                       join(tenant.profiles, ","));
  }
  return table;
}

void check_tenant_usage(const Options& options, const std::string& verb) {
  const std::vector<std::string>& words = options.words;
  const bool grants = verb == "add" || verb == "set";
  if (verb == "list" && words.size() == 2) return options.allow_only({"--json"});
  if (words.size() != 3 || !(grants || verb == "rotate" || verb == "revoke")) {
    fail(
        "usage: sbx-serve tenant add|set|rotate|revoke NAME, or tenant list; each with --state "
        "DIR");
  }
  require_identifier(words[2], "tenant");
  options.allow_only(grants ? std::vector<std::string_view>{"--profile", "--quota"}
                            : std::vector<std::string_view>());
}

}  // namespace

void tenant_command(const Options& options) {
  const std::string verb = options.words.size() > 1 ? options.words[1] : "";
  check_tenant_usage(options, verb);
  const IfMissing if_missing = verb == "add" ? IfMissing::kCreate : IfMissing::kFail;
  Database database(state_directory_at(options.state, if_missing).database);
  Tenants tenants(database);
  const std::string& name = options.words.back();
  if (verb == "add") {
    print(tenants.add(with_grants({.name = name}, options)) + "\n");
  } else if (verb == "set") {
    tenants.update(with_grants(tenants.named(name), options));
  } else if (verb == "rotate") {
    print(tenants.rotate(name) + "\n");
  } else if (verb == "revoke") {
    tenants.revoke(name);
  } else {
    print(options.json ? tenant_list_document(tenants.all()) : tenant_table(tenants.all()));
  }
}

void audit_command(const Options& options) {
  if (options.words.size() > 1) fail("usage: sbx-serve audit --state DIR [--json]");
  options.allow_only({"--json"});
  Database database(state_directory_at(options.state, IfMissing::kFail).database);
  Records(database).for_each_audit_record([&](const AuditRecord& record) {
    print(options.json ? audit_document(record)
                       : formatted("{} {} {} {} {} {}\n", timestamp(record.time), record.actor,
                                   record.action, record.subject.empty() ? "-" : record.subject,
                                   record.outcome, record.detail));
  });
}

}  // namespace sbx::serve
