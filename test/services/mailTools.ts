/** Tools that send mail through nodemailer, written as a user would write them. */
import { Effect, Schema } from "effect"
import { Classify, Tool, Verdict } from "effect-triage"
import { Http } from "effect-triage/http"
import { createTransport } from "nodemailer"

const Found = Schema.Struct({ messages: Schema.Array(Schema.Struct({ MessageID: Schema.String })) })

export const mailTools = (smtpPort: number, mailpitUrl: string) => {
  const transport = createTransport({ host: "127.0.0.1", port: smtpPort })

  const mailTo = (address: string) =>
    Http.client.pipe(
      Effect.flatMap((http) => http.get(`${mailpitUrl}/api/v1/search`, { urlParams: { query: `to:${address}` } })),
      Effect.flatMap(Http.json(Found)),
      Effect.map(({ messages }) => messages)
    )

  const options = {
    name: "send_receipt",
    description: "Mail a customer their receipt",
    parameters: Schema.Struct({ to: Schema.String }),
    success: Schema.String,
    key: ({ to }) => to,
    resend: "not-applied",
    retry: { retries: 1, base: "1 millis" },
    run: ({ to }, { idempotencyKey }) => {
      const message = { from: "help@shop.example", to, text: "Refunded.", messageId: `${idempotencyKey}@shop.example` }
      return Classify.tryPromise(() => transport.sendMail(message), { sendsOnce: true }).pipe(Effect.as("sent"))
    }
  } satisfies Tool.WriteSpec<string, { readonly to: string }, string>

  const sendAndVerify = Tool.write({
    ...options,
    verify: ({ to }, { idempotencyKey }) =>
      Effect.map(mailTo(to), (messages) =>
        messages.some(({ MessageID }) => MessageID.startsWith(idempotencyKey))
          ? Verdict.applied("sent")
          : Verdict.absent
      )
  })
  return { mailTo, send: Tool.write(options), sendAndVerify }
}
