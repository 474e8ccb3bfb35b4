/** Errors that their status alone would misread. The bodies follow each vendor's documented or reported replies. */
import { DynamoDBClient, PutItemCommand, TransactWriteItemsCommand } from "@aws-sdk/client-dynamodb"
import { ExecuteStatementCommand, RDSDataClient } from "@aws-sdk/client-rds-data"
import { OpenAiClient, OpenAiLanguageModel } from "@effect/ai-openai-compat"
import { describe, expect, it } from "@effect/vitest"
import axios from "axios"
import { Effect, Layer, Redacted, Schema } from "effect"
import { Breaker, Classify, IdempotencyStore, Tool, Verdict } from "effect-triage"
import type { ToolError } from "effect-triage"
import { Http } from "effect-triage/http"
import { LanguageModel } from "effect/ai"
import { FetchHttpClient } from "effect/http"
import OpenAI from "openai"
import { reply, serve } from "../../examples/support/loopback.ts"
import { awsOptions, errorWith, outcome, summary } from "./outcome.ts"

const answering = (status: number, body: unknown, headers?: Record<string, string>) =>
  serve((request, response) => request.resume().on("end", () => reply(response, status, body, headers)))

const failureOf = (call: () => PromiseLike<unknown>) => Effect.flip(Classify.tryPromise(call))

const paypal = (detail: object) => ({ name: "UNPROCESSABLE_ENTITY", message: "Not done.", details: [detail] })

const takenKeys = {
  Adyen: { status: 422, errorCode: "704", message: "request already processed or in progress" },
  "Adyen, by its code alone": { errorCode: "704" },
  "the IETF draft, for other parameters": { title: "Idempotency-Key is already used", detail: "See the manual." },
  "the IETF draft, while it runs": { title: "A request is outstanding for this Idempotency-Key" },
  PayPal: { name: "RESOURCE_CONFLICT", message: "Conflict.", details: [{ issue: "PREVIOUS_REQUEST_IN_PROGRESS" }] },
  "PayPal, for a used id": { message: "Not done.", details: [{ issue: "DUPLICATE_REQUEST_ID" }] },
  "PayPal, for other parameters": paypal({ issue: "PAYPAL_REQUEST_ID_PREVIOUSLY_USED" }),
  "PayPal, while it captures": paypal({ issue: "ORDER_COMPLETION_IN_PROGRESS" }),
  "PayPal, for an invoice": paypal({ issue: "DUPLICATE_INVOICE_ID" }),
  "PayPal Payouts": paypal({ field: "SENDER_BATCH_ID", issue: "Batch with given sender_batch_id already exists" }),
  "PayPal Payouts, in its older words": paypal({ field: "SENDER_BATCH_ID", issue: "Duplicate batch request" }),
  Primer: { error: { errorId: "TransactionRequestIdempotencyKeyAlreadyExists" } },
  Square: { errors: [{ code: "IDEMPOTENCY_KEY_REUSED" }] }
}

const STATUSES = [400, 401, 403, 404, 409, 412, 422, 429, 501]

const appliedUnderEachStatus = (body: unknown) => STATUSES.map((status) => Classify.error({ status, body }).applied)

describe("a key that is taken", () => {
  it.each(Object.entries(takenKeys))("%s: may have been applied, under any status", (_, body) => {
    expect(appliedUnderEachStatus(body)).toEqual(STATUSES.map(() => "maybe"))
  })

  it.each<unknown>([
    { code: "DuplicateClientToken" },
    { error: { failure: { kind: "transferIdInUse" } } },
    { errors: [{ code: "too_short" }, { code: "OUT_TRADE_NO_USED" }] },
    { errors: { external_id: ["has already been taken"] } },
    { message: "Invalid", errors: [{ field: "merchantReference", message: "must be unique" }] },
    { message: "Duplicate Transaction Reference" },
    { message: "A transfer already exists with this reference" },
    { message: "This payment is still being processed" },
    { message: "We have already seen that Idempotency-Key" },
    "The request has already been processed.",
    "<Fault><Reason>Request ID was previously used</Reason></Fault>"
  ])("%j, from a service that no table lists, may have been applied", (body) => {
    expect(appliedUnderEachStatus(body)).toEqual(STATUSES.map(() => "maybe"))
  })

  it.each<unknown>([
    { message: "That email is already in use", request_id: "req_1" },
    { message: "Reference already exists" },
    { message: "Order id A-17 does not exist" },
    { message: "The order is being processed, and cannot be cancelled" },
    { message: "This payment token cannot be used in your country" },
    { message: "Too many requests in progress" },
    { message: "Table already exists (Service: Tables, Status Code: 400, Request ID: 7)" },
    { code: "charge_already_refunded" },
    { errors: { name: ["has already been taken"] } },
    paypal({ issue: "PAYPAL_REQUEST_ID_REQUIRED" }),
    paypal({ field: "SENDER_BATCH_ID", issue: "Required field is missing" })
  ])("%j is about something else, and stays a refusal", (body) => {
    expect(appliedUnderEachStatus(body)).toEqual(STATUSES.map(() => "no"))
  })

  it("may have been applied when an RPC's message says so", () => {
    const details = "Idempotency key is already in use"
    expect(outcome(errorWith({ code: 10, details }, `10 ABORTED: ${details}`))).toBe("server_error maybe")
  })

  it.each(["Idempotency-Key is missing", "The idempotency key is too long"])("%s is a plain refusal", (title) => {
    expect(outcome({ status: 400, body: { title } })).toBe("invalid_param no")
  })

  it.live.each(Object.entries(takenKeys))("%s: the write keeps its key", ([, body]) =>
    Effect.gen(function* () {
      const keys: Array<unknown> = []
      const url = yield* serve((request, response) => {
        reply(response, keys.push(request.headers["idempotency-key"]) === 1 ? 422 : 200, body)
      })
      const http = yield* Http.client
      const pay = Tool.write({
        name: "pay",
        description: "Pays",
        parameters: Schema.Struct({}),
        success: Schema.Void,
        key: () => "A-17",
        retry: { base: 0 },
        run: () => Effect.asVoid(http.post(url)),
        settleAfter: 1,
        verify: () => Effect.succeed(Verdict.absent)
      })
      yield* Effect.ignore(pay.call({}))
      yield* pay.call({})
      expect(keys).toEqual([expect.any(String), keys[0]])
    }).pipe(Effect.provide(Layer.mergeAll(FetchHttpClient.layer, Breaker.layer(), IdempotencyStore.layerMemory)))
  )
})

describe("a timeout", () => {
  it.each([
    { __type: "StatementTimeoutException" },
    "<Error><Code>RequestTimeout</Code></Error>",
    { error: { status: "DEADLINE_EXCEEDED" } },
    { code: "operation_timed_out" },
    { message: "The upstream call timed out" },
    { message: "Gateway Timeout" }
  ])("%j may have been applied, under any status", (body) => {
    expect(appliedUnderEachStatus(body)).toEqual(STATUSES.map(() => "maybe"))
    expect(outcome({ status: 400, body })).toBe("timeout maybe")
  })

  it.each([
    [400, { code: "invalid_timeout", message: "timeout must be positive" }, "invalid_param no"],
    [429, { error: { code: "lock_timeout" } }, "rate_limited no"],
    [401, { code: "session_timeout", message: "Your session has timed out" }, "permission_deny no"]
  ])("a %i with %j is not one", (status, body, expected) => expect(outcome({ status, body })).toBe(expected))
})

describe("AWS's own clients", () => {
  it.live.each([
    ["StatementTimeoutException", "timeout maybe"],
    ["DatabaseResumingException", "server_error no"],
    ["BadRequestException", "invalid_param no"]
  ] as const)("RDS Data's 400 %s is %s", ([type, expected]) =>
    Effect.gen(function* () {
      const url = yield* answering(400, { message: "Not done" }, { "x-amzn-errortype": type })
      const client = new RDSDataClient({ ...awsOptions(url), maxAttempts: 1 })
      const command = new ExecuteStatementCommand({ resourceArn: "db", secretArn: "secret", sql: "CALL pay()" })
      expect(summary(yield* failureOf(() => client.send(command)))).toBe(expected)
    })
  )

  it.live.each([
    [["None", "TransactionConflict"], "server_error no"],
    [["ThrottlingError", "None"], "rate_limited no"],
    [["TransactionConflict", "ConditionalCheckFailed"], "business_reject no"],
    [["ItemCollectionSizeLimitExceeded"], "business_reject no"]
  ] as const)("DynamoDB's cancellation for %j is %s", ([codes, expected]) =>
    Effect.gen(function* () {
      const url = yield* answering(400, {
        __type: "com.amazonaws.dynamodb.v20120810#TransactionCanceledException",
        Message: "Transaction cancelled",
        CancellationReasons: codes.map((Code) => ({ Code }))
      })
      const client = new DynamoDBClient({ ...awsOptions(url), maxAttempts: 1 })
      const command = new TransactWriteItemsCommand({ TransactItems: [] })
      expect(summary(yield* failureOf(() => client.send(command)))).toBe(expected)
    })
  )

  it.live.each([400, 409])("DynamoDB's %i for a conflict with another region can be sent again", (status) =>
    Effect.gen(function* () {
      const url = yield* answering(status, { __type: "ReplicatedWriteConflictException", message: "Being modified" })
      const client = new DynamoDBClient({ ...awsOptions(url), maxAttempts: 1 })
      const command = new PutItemCommand({ TableName: "refunds", Item: {} })
      expect(summary(yield* failureOf(() => client.send(command)))).toBe("server_error no")
    })
  )
})

describe("conflicts and limits that pass", () => {
  const prisma = (message: string) => errorWith({ code: "P2028" }, `Transaction API error: ${message}`)
  const mongo = (name: string, errorLabels: ReadonlyArray<string>, code?: number) =>
    errorWith({ name: `Mongo${name}Error`, errorLabels, code })

  it.each<[string, unknown, string]>([
    ["Prisma could not start", prisma("Unable to start a transaction in the given time."), "timeout no"],
    ["Prisma's other P2028", prisma("Transaction already closed"), "internal_error maybe"],
    ["MongoDB's aborted transaction", mongo("Server", ["TransientTransactionError"], 251), "server_error no"],
    ["MongoDB's reset before a commit", mongo("Network", ["TransientTransactionError"]), "server_error no"],
    ["MongoDB's reset in a commit", mongo("Network", ["UnknownTransactionCommitResult"]), "network maybe"],
    [
      "MongoDB with both labels",
      mongo("Network", ["TransientTransactionError", "UnknownTransactionCommitResult"]),
      "network maybe"
    ],
    ["Cosmos DB's 449", errorWith({ code: 449, headers: { "x-ms-retry-after-ms": "10" } }), "server_error no 10"],
    ["ABORTED over HTTP", { status: 409, body: { error: { code: 409, status: "ABORTED" } } }, "server_error no"]
  ])("%s", (_, thrown, expected) => expect(outcome(thrown)).toBe(expected))

  it.live.each([
    [230_020, "rate_limited no"],
    [99_991_400, "rate_limited no"],
    [230_001, "invalid_param no"]
  ] as const)("Feishu's 400 with the code %i is %s", ([code, expected]) =>
    Effect.gen(function* () {
      const url = yield* answering(400, { code, msg: "Not sent" })
      const error = yield* failureOf(() => axios.post(url, {}, { proxy: false }))
      expect([summary(error), error.message]).toEqual([expected, "HTTP 400: Not sent"])
    })
  )
})

describe("sockets", () => {
  const KIN = ["EADDRNOTAVAIL", "ECONNREFUSED", "EHOSTUNREACH", "ENETUNREACH", "ENETDOWN", "EACCES", "EPERM"]

  it.each(KIN)("%s was not applied only if it came from connecting", (code) => {
    const applied = (syscall: string) => [
      Classify.error(new TypeError("fetch failed", { cause: errorWith({ code, syscall }) })).applied,
      Classify.error(errorWith({ code }, `${syscall} ${code}`)).applied
    ]
    expect(["connect", "read", "write"].flatMap(applied)).toEqual(["no", "no", "maybe", "maybe", "maybe", "maybe"])
  })

  it.each([
    ["EADDRNOTAVAIL with no system call", errorWith({ code: "EADDRNOTAVAIL" })],
    ["workerd's lost connection", new Error("Network connection lost.")],
    ["the same from D1", new Error("D1_ERROR: Network connection lost.")],
    ["Deno's cut body", new TypeError("error reading a body from connection")]
  ])("%s is a network error that may have been applied", (_, thrown) => {
    expect(outcome(thrown)).toBe("network maybe")
  })
})

describe("model providers", () => {
  const clients: Record<string, (url: string) => Effect.Effect<ToolError.Classified, unknown>> = {
    fetch: (url: string) =>
      Effect.flip(
        Effect.flatMap(
          Effect.promise(() => fetch(url, { method: "POST" })),
          Classify.response
        )
      ),
    openai: (baseURL: string) =>
      failureOf(() =>
        new OpenAI({ baseURL, apiKey: "test", maxRetries: 0 }).embeddings.create({ model: "m", input: "" })
      ),
    "effect/ai": (apiUrl: string) =>
      LanguageModel.generateText({ prompt: "Hello" }).pipe(
        Effect.provide(
          OpenAiLanguageModel.layer({ model: "m" }).pipe(
            Layer.provide(OpenAiClient.layer({ apiUrl, apiKey: Redacted.make("test") })),
            Layer.provide(FetchHttpClient.layer)
          )
        ),
        Classify.failures(),
        Effect.flip
      )
  }

  const message = "Your credit balance is too low to access the API."
  const emptyAccounts = [
    ["Zhipu", 429, { error: { code: "1113", message: "余额不足" } }],
    ["Zhipu, in Anthropic's format", 429, { type: "error", error: { type: "1113", message: "Please recharge." } }],
    ["Zhipu, for a plan that has ended", 429, { error: { code: "1309", message: "Your plan has expired." } }],
    ["Zhipu, for a week", 429, { error: { type: "rate_limit_error", code: "1310", message: "Limit Exhausted" } }],
    [
      "OpenAI, for a plan",
      429,
      { error: { type: "usage_limit_reached", message: "The usage limit has been reached" } }
    ],
    ["Moonshot", 429, { error: { type: "exceeded_current_quota_error", message: "Please recharge" } }],
    ["Anthropic", 400, { type: "error", error: { type: "invalid_request_error", message } }]
  ] as const

  const throughGateway = (code: number, body: unknown) => ({
    error: { code, message: "Provider returned error", metadata: { raw: JSON.stringify(body) } }
  })

  const gemini = {
    error: {
      code: 429,
      message: "You exceeded your current quota, please check your plan and billing details.",
      status: "RESOURCE_EXHAUSTED",
      details: [{ violations: [] }, { "@type": "type.googleapis.com/google.rpc.RetryInfo", retryDelay: "12.5s" }]
    }
  }

  describe.each(Object.entries(clients))("through %s", (name, call) => {
    it.live.each(emptyAccounts)("%s: an empty account is a refusal in its own words, also behind a gateway", (row) =>
      Effect.gen(function* () {
        const [, status, body] = row
        for (const sent of [body, throughGateway(status, body)]) {
          const error = yield* call(yield* answering(status, sent))
          expect([summary(error), error.message]).toEqual([
            "business_reject no",
            `HTTP ${status}: ${body.error.message}`
          ])
        }
      })
    )

    it.live("Anthropic's spending cap is a refusal, though its type is a rate limit's", () =>
      Effect.gen(function* () {
        const details = { error_code: "enforced_spend_limit_reached" }
        const body = { type: "error", error: { type: "rate_limit_error", message: "At the limit", details } }
        for (const sent of [body, throughGateway(429, body)]) {
          expect(summary(yield* call(yield* answering(429, sent)))).toBe("business_reject no")
        }
      })
    )

    it.live("Gemini's exhausted resource is waited out for its retryDelay", () =>
      Effect.gen(function* () {
        // openai's client drops a body that is a list.
        for (const sent of [gemini, throughGateway(429, gemini), ...(name === "openai" ? [] : [[gemini]])]) {
          expect(summary(yield* call(yield* answering(429, sent)))).toBe("rate_limited no 12500")
        }
      })
    )
  })

  it.each(["1302", "1305"])("Zhipu's %s is a rate limit that passes", (code) => {
    expect(outcome({ status: 429, body: { error: { code, message: "Slow down" } } })).toBe("rate_limited no")
  })

  it("a body that names a failing status is classified by it, and is in doubt if it came in a 200", () => {
    const body = { error: { code: 402, message: "No credit left." } }
    expect(Classify.error(body)).toMatchObject({ code: "business_reject", message: "HTTP 402: No credit left." })
    expect(outcome({ error: { code: 502, message: "Provider down" } })).toBe("server_error maybe")
    expect(Classify.error({ status: 200, body: JSON.stringify(body) })).toMatchObject({
      code: "business_reject",
      applied: "maybe",
      message: "HTTP 200: No credit left."
    })
  })
})
