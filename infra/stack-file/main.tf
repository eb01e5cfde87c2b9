# Reads a stack file for a Terraform root. It checks what is at the top of the file; ../module checks the rest.

terraform {
  required_version = ">= 1.9"
}

locals {
  schema   = jsondecode(file("${path.module}/../module/webhooks.schema.json")).properties
  nested   = setunion(keys(local.schema.endpoints.additionalProperties.properties), keys(local.schema.consumers.additionalProperties.properties))
  pairs_in = { for name in keys(local.schema) : name => [for start in range(length(name) - 1) : substr(name, start, 2)] }

  # Some editors start a file with a byte order mark.
  text     = trimprefix(file(var.path), "\ufeff")
  settings = yamldecode(local.text)

  # Of two entries with one name, `yamldecode` keeps the last without a word. The first could hold endpoints, which
  # would then be deleted. Such a name starts more lines of the file than it has entries.
  line_starts = flatten(regexall("(?m)^ *([\\w-]+):", local.text))
  repeated = [for name in distinct(local.line_starts) : name
    if length([for other in local.line_starts : other if other == name]) > length(regexall("(\\b|\\\\n)${name}\"?:", jsonencode(local.settings)))
  ]

  routes   = flatten([for endpoint in try(values(local.settings.endpoints), []) : try(values(endpoint.routes), [endpoint])])
  programs = flatten([for route in local.routes : [for setting in ["types", "filter", "transform"] : try([route[setting]], [])]])
}

variable "path" {
  description = "The stack file."
  type        = string

  validation {
    condition     = can(file(var.path))
    error_message = "${var.path} is missing, or is not UTF-8 text. Save it as UTF-8, not UTF-16."
  }

  validation {
    condition     = can(yamldecode(trimprefix(file(var.path), "\ufeff"))) || !can(regex("(?m)^ *\t", file(var.path)))
    error_message = "A line of ${var.path} is indented with a tab, which YAML does not allow. Use spaces."
  }

  validation {
    condition     = !can(regex("(?m)^[ \\w-]*:*\u00a0", file(var.path)))
    error_message = "A line of ${var.path} has a no-break space, which YAML does not take for a space. Type its spaces again."
  }

  # The nearest setting is the one that shares the largest part of its pairs of letters.
  validation {
    condition = length(setsubtract(try(keys(yamldecode(trimprefix(file(var.path), "\ufeff"))), []), keys(local.schema))) == 0
    error_message = join("\n", [for wrong in setsubtract(try(keys(yamldecode(trimprefix(file(var.path), "\ufeff"))), []), keys(local.schema)) :
      contains(local.nested, wrong) ? "${wrong} is in the wrong place. It belongs under an endpoint or a consumer." :
      "${wrong} is not a setting. The nearest is ${substr(reverse(sort([for name, pairs in local.pairs_in :
        format("%.3f%s", length([for pair in pairs : pair if strcontains(lower(wrong), pair)]) / (length(name) + length(wrong)), name)
      ]))[0], 5, -1)}."
    ])
  }
}

# Terraform cannot compile a glob or a jq program. When they change, hookctl does that before anything else is applied.
resource "terraform_data" "programs" {
  count = length(local.programs) == 0 ? 0 : 1

  triggers_replace = sha256(jsonencode(local.programs))

  provisioner "local-exec" {
    command     = "$${HOOKCTL:-cargo run --quiet --package hookctl --} --file \"$STACK_FILE\" config >/dev/null"
    working_dir = "${path.module}/../.."
    environment = { STACK_FILE = abspath(var.path) }
  }
}

output "settings" {
  description = "Every variable of ../module. One that the file leaves out is null, which gives the module's default."
  value       = { for name in keys(local.schema) : name => try(local.settings[name], null) }
  depends_on  = [terraform_data.programs]

  precondition {
    condition     = try(local.settings.endpoints, null) != null
    error_message = "${var.path} has no endpoints. List at least one."
  }

  precondition {
    condition     = length(local.repeated) == 0
    error_message = "${var.path} has a duplicate entry. One of these names is written twice in one map: ${join(", ", local.repeated)}."
  }
}
