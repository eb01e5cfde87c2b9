// Verify, claim the id, send the body. Clients and the secret are set up once, during init.
import { ConditionalCheckFailedException, DynamoDBClient, PutItemCommand } from "@aws-sdk/client-dynamodb";
import { SendMessageCommand, SQSClient } from "@aws-sdk/client-sqs";
import { GetParameterCommand, SSMClient } from "@aws-sdk/client-ssm";
import { Webhook } from "standardwebhooks";

const { QUEUE_URL, WEBHOOK_SECRETS_PARAMETER, WEBHOOK_TABLE } = process.env;
const dynamodb = new DynamoDBClient();
const sqs = new SQSClient();
const secret = await new SSMClient().send(
  new GetParameterCommand({ Name: WEBHOOK_SECRETS_PARAMETER, WithDecryption: true }),
);
const webhook = new Webhook(secret.Parameter.Value);

export async function handler({ body, headers }) {
  try {
    webhook.verify(body, headers);
  } catch {
    return { statusCode: 401, body: "unauthorized" };
  }
  const expiresAt = Math.floor(Date.now() / 1000) + 35 * 86400;
  try {
    await dynamodb.send(
      new PutItemCommand({
        TableName: WEBHOOK_TABLE,
        Item: { pk: { S: headers["webhook-id"] }, expires_at: { N: String(expiresAt) } },
        ConditionExpression: "attribute_not_exists(pk)",
      }),
    );
  } catch (error) {
    if (error instanceof ConditionalCheckFailedException) return { statusCode: 200, body: "duplicate" };
    throw error;
  }
  await sqs.send(new SendMessageCommand({ QueueUrl: QUEUE_URL, MessageBody: body }));
  return { statusCode: 200, body: "stored" };
}
