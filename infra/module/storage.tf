resource "aws_dynamodb_table" "events" {
  name                        = var.name
  billing_mode                = "PAY_PER_REQUEST"
  hash_key                    = "pk"
  range_key                   = "sk"
  stream_enabled              = true
  stream_view_type            = "NEW_IMAGE"
  deletion_protection_enabled = var.deletion_protection
  tags                        = local.tags

  dynamic "attribute" {
    for_each = { pk = "S", sk = "S", shard = "S", stored_at = "N" }
    content {
      name = attribute.key
      type = attribute.value
    }
  }

  global_secondary_index {
    name               = local.index
    projection_type    = "INCLUDE"
    non_key_attributes = ["type"]

    key_schema {
      attribute_name = "shard"
      key_type       = "HASH"
    }
    key_schema {
      attribute_name = "stored_at"
      key_type       = "RANGE"
    }
  }

  ttl {
    enabled        = true
    attribute_name = "expires_at"
  }

  point_in_time_recovery {
    enabled = true
  }

  # Queues and buckets have no deletion protection. Destroy runs in reverse order, so this makes
  # the table's refusal save them too.
  depends_on = [aws_sqs_queue.events, aws_sqs_queue.dead, aws_sqs_queue.spill, aws_s3_bucket_public_access_block.bodies]
}

resource "aws_s3_bucket" "bodies" {
  bucket        = local.bucket
  force_destroy = !var.deletion_protection
  tags          = local.tags
}

resource "aws_s3_bucket_public_access_block" "bodies" {
  bucket                  = aws_s3_bucket.bodies.id
  block_public_acls       = true
  block_public_policy     = true
  ignore_public_acls      = true
  restrict_public_buckets = true
}

resource "aws_s3_bucket_server_side_encryption_configuration" "bodies" {
  bucket = aws_s3_bucket.bodies.id

  rule {
    apply_server_side_encryption_by_default {
      sse_algorithm = "AES256"
    }
  }
}

resource "aws_s3_bucket_lifecycle_configuration" "bodies" {
  bucket = aws_s3_bucket.bodies.id

  rule {
    id     = "expire"
    status = "Enabled"

    filter {}

    # An event replayed on its last day can wait 14 days in its queue, and 14 more once redriven.
    expiration {
      days = var.retention_days + 28
    }
  }
}
