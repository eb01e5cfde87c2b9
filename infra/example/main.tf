terraform {
  required_version = ">= 1.9"

  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = "~> 6.29"
    }
  }
}

# The account and region come from your shell, as they do for `make deploy` and hookctl.
provider "aws" {}

module "webhooks" {
  source = "../module"

  name         = "webhooks"
  alarm_emails = [] # Add yours, or no alarm reaches anyone.

  # docs/deploy.md lists every setting.
  endpoints = {
    bird = {}

    # stripe = { consumer = "forwarder", forward_url = "https://app.example.com/webhooks/stripe" }
    # clerk  = { function = "standard-webhooks", consumer = "none", silence_alarm_hours = 24 }
  }
}

output "urls" {
  description = "The URL to give each endpoint's provider."
  value       = module.webhooks.urls
}

output "queues" {
  description = "Each endpoint's queue and dead-letter queue, and the function that reads it."
  value       = module.webhooks.queues
}

output "next_steps" {
  description = "The commands that make a new stack or endpoint live."
  value       = module.webhooks.next_steps
}
