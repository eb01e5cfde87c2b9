// The least that Lambda's Node runtime must do. AWS's own client needs a native build.
import { request } from "node:http";
import { handler } from "./handler.js";

const base = `http://${process.env.AWS_LAMBDA_RUNTIME_API}/2018-06-01/runtime/invocation`;

function call(method, path, body) {
  return new Promise((resolve, reject) => {
    const read = (response) => {
      let text = "";
      response.setEncoding("utf8").on("data", (chunk) => (text += chunk));
      response.on("end", () => resolve({ id: response.headers["lambda-runtime-aws-request-id"], text }));
    };
    request(`${base}/${path}`, { method }, read).on("error", reject).end(body);
  });
}

for (;;) {
  const { id, text } = await call("GET", "next");
  await call("POST", `${id}/response`, JSON.stringify(await handler(JSON.parse(text))));
}
