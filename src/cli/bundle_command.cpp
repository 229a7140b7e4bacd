// sbx-exec bundle ...
#include "cli/commands.hpp"
#include "cli/store_verbs.hpp"

namespace sbx {
namespace {

int build_bundle(ObjectKind kind, const std::vector<std::string>& arguments) {
  BundleOrder order;
  PreparationRequest request;
  parse_options(arguments,
                request.options({{"--lock", &order.lock},
                                 {"--from", &order.from},
                                 {"--python", &order.python},
                                 {"--omit-dev", &order.omit_dev}}),
                "bundle build --lock FILE --from DIR [OPTION]...");
  return prepare_and_print(kind, request,
                           [&](const WorkDirectory& /*work*/) { return bundle_recipe(order); });
}

int print_sbom(ObjectKind kind, const std::vector<std::string>& arguments) {
  bool json = false;  // it is either way
  const auto words = parse_options(arguments, {{"--json", &json}}, "bundle sbom REF", 1, 1);
  const StoredObject bundle = Store(kind).open(words[0]);
  print(sbom_text(bundle.reference(), bundle.manifest()));
  return 0;
}

}  // namespace

int bundle_command(const std::vector<std::string>& arguments) {
  return run_store_verb(ObjectKind::kBundle, arguments,
                        {{"build", build_bundle}, {"sbom", print_sbom}});
}

}  // namespace sbx
