#include "serve/db/tenants.hpp"

#include "base/failure.hpp"
#include "base/sha256.hpp"
#include "base/text.hpp"
#include "serve/db/tables.hpp"

namespace sbx::serve {
namespace {

// 256 random bits cannot be guessed, so a plain hash protects them as well as a slow one would.
std::string new_token() { return random_id("sbx_", 32); }

[[noreturn]] void fail_unknown_tenant(const std::string& name) {
  fail("there is no tenant {}; `sbx-serve tenant list` shows them", escaped(name));
}

// `columns` is what follows SET, and takes `values`. `record` names the tenant as its subject.
template <typename... Values>
void change_tenant(Database& database, const AuditRecord& record, std::string_view columns,
                   const Values&... values) {
  database.write([&](Connection& sql) {
    const std::string update = formatted("UPDATE tenants SET {} WHERE name = ?", columns);
    if (sql.run(update, values..., record.subject) == 0) fail_unknown_tenant(record.subject);
    tables::append_audit(sql, record);
  });
}

std::string grants_of(const Tenant& tenant) {
  return formatted("profiles={} quota={}", join(tenant.profiles, ","), tenant.quota);
}

}  // namespace

std::string Tenants::add(const Tenant& tenant) {
  std::string token = new_token();
  database_.write([&](Connection& sql) {
    const int added = sql.run(
        "INSERT INTO tenants (name, token_sha256, profiles, quota) VALUES (?, ?, ?, ?) "
        "ON CONFLICT (name) DO NOTHING",
        tenant.name, sha256_of(token), join(tenant.profiles, "\n"), tenant.quota);
    if (added == 0) {
      fail("the tenant {0} exists; `sbx-serve tenant rotate {0}` gives it a new token",
           tenant.name);
    }
    tables::append_audit(sql, {"operator", "tenant.add", tenant.name, "ADDED", grants_of(tenant)});
  });
  return token;
}

std::string Tenants::rotate(const std::string& name) {
  std::string token = new_token();
  change_tenant(database_, {"operator", "tenant.rotate", name, "ROTATED"}, "token_sha256 = ?",
                sha256_of(token));
  return token;
}

void Tenants::revoke(const std::string& name) {
  change_tenant(database_, {"operator", "tenant.revoke", name, "REVOKED"}, "token_sha256 = NULL");
}

void Tenants::update(const Tenant& tenant) {
  change_tenant(database_, {"operator", "tenant.set", tenant.name, "CHANGED", grants_of(tenant)},
                "profiles = ?, quota = ?", join(tenant.profiles, "\n"), tenant.quota);
}

// The lookup is by hash, so its timing says nothing about any token.
std::optional<Tenant> Tenants::authenticate(std::string_view token) {
  std::vector<Tenant> found = select("token_sha256 = ?", sha256_of(token));
  if (found.empty()) return std::nullopt;
  return std::move(found.front());
}

Tenant Tenants::named(const std::string& name) {
  std::vector<Tenant> found = select("name = ?", name);
  if (found.empty()) fail_unknown_tenant(name);
  return std::move(found.front());
}

std::vector<Tenant> Tenants::all() { return select("name != ? ORDER BY name", ""); }

std::vector<Tenant> Tenants::select(std::string_view condition, std::string_view value) {
  return database_.read([&](Connection& sql) {
    Rows rows = sql.query(
        formatted(
            "SELECT name, profiles, quota, stored, token_sha256 IS NULL FROM tenants WHERE {}",
            condition),
        value);
    std::vector<Tenant> tenants;
    while (rows.next()) {
      tenants.push_back(
          {rows.text(), tables::list_from(rows.text()), rows.number(), rows.number(), rows.flag()});
    }
    return tenants;
  });
}

}  // namespace sbx::serve
