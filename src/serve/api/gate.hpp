// What every request passes before its route sees it: routing, authentication and size limits.
#pragma once

#include "serve/http/message.hpp"
#include "serve/services.hpp"

namespace sbx::serve {

Handler make_api(const Services& services);

}  // namespace sbx::serve
