/** Tools against a real Gitea and a real Mailpit, behind a proxy that loses requests and replies. */
import { afterAll, beforeAll, expect, it } from "@effect/vitest"
import { Effect, Layer, Logger } from "effect"
import { Breaker, Confirmations, IdempotencyStore, Toolbox, Verdict, Writes } from "effect-triage"
import { FetchHttpClient, HttpBody } from "effect/http"
import { describeWith } from "../support/servers.ts"
import { giteaClient, issueTools } from "./issueTools.ts"
import { startProxy } from "./lossyProxy.ts"
import { mailTools } from "./mailTools.ts"
import { startGitea, startMailpit } from "./programs.ts"

const services = Layer.mergeAll(
  FetchHttpClient.layer,
  Breaker.layer({ threshold: 1000 }),
  IdempotencyStore.layerMemory,
  Logger.layer([])
)

describeWith("gitea", "a real Gitea", (program) => {
  let gitea: Awaited<ReturnType<typeof startGitea>>
  beforeAll(async () => void (gitea = await startGitea(program)), 120_000)
  afterAll(() => gitea?.stop())

  /** A new repository. Its tools go through the proxy, and `issues` asks Gitea directly. */
  const start = Effect.fnUntraced(function* (name: string) {
    const { port, token } = gitea
    yield* (yield* giteaClient(port, token, "/user")).post("/repos", { body: HttpBody.jsonUnsafe({ name }) })
    const proxy = yield* startProxy(port, /^(POST|PATCH) /)
    const direct = yield* giteaClient(port, token, `/repos/agent/${name}`)
    const tools = issueTools(yield* giteaClient(proxy.port, token, `/repos/agent/${name}`))
    return { ...tools, proxy, issues: issueTools(direct).issues }
  })

  it.live("opens one issue for each ticket, though chats race and half of the replies are lost", () =>
    Effect.gen(function* () {
      const { proxy, openIssue, issues } = yield* start("racing")
      const tickets = ["T-1", "T-2", "T-3", "T-4", "T-5", "T-6"]
      proxy.lose("reply", "nothing", "reply", "nothing", "reply", "nothing")
      const { execute } = Toolbox.make(openIssue)
      const chat = Effect.forEach(tickets, (ticket) =>
        execute({ name: "open_issue", arguments: { ticket, title: ticket } })
      )
      // A chat that meets another's write may hear that it is in doubt, so only the last chat's answers are fixed.
      yield* Effect.replicateEffect(chat, 3, { concurrency: "unbounded" })
      expect(yield* chat).toMatchObject(tickets.map((title) => ({ status: "ok", result: { title } })))
      expect((yield* issues).map(({ title }) => title).sort()).toEqual(tickets)
      expect([proxy.changes(), yield* Confirmations.pending()]).toEqual([6, []])
    }).pipe(Effect.provide(services))
  )

  it.live("does not send a lost request again until a person has ruled it out", () =>
    Effect.gen(function* () {
      const { proxy, openIssue, issues } = yield* start("lost")
      const open = openIssue.call({ ticket: "T-1", title: "Late parcel" })
      proxy.lose("request")
      const errors = yield* Effect.replicateEffect(Effect.flip(open), 2)
      expect(errors).toMatchObject([{ code: "dangerous_write" }, { code: "dangerous_write" }])
      expect([proxy.changes(), yield* issues]).toEqual([1, []])

      const [pending] = yield* Confirmations.pending()
      yield* Confirmations.resolve(pending!, Verdict.notApplied, { by: "operator" })
      expect(yield* open).toMatchObject({ number: 1 })
      expect(yield* issues).toHaveLength(1)
    }).pipe(Effect.provide(services))
  )

  it.live("leaves an issue closed after close, reopen, close, though each loses a request or a reply", () =>
    Effect.gen(function* () {
      const { proxy, openIssue, setState, issues } = yield* start("states")
      yield* openIssue.call({ ticket: "T-1", title: "Late parcel" })
      const { execute } = Toolbox.make(setState)
      for (const [state, loss] of [
        ["closed", "reply"],
        ["open", "request"],
        ["closed", "reply"]
      ] as const) {
        proxy.lose(loss)
        const result = yield* execute({ name: "set_issue_state", arguments: { issue: 1, state } })
        expect(result).toEqual({ status: "ok", result: { number: 1, title: "Late parcel", state } })
        expect(yield* issues).toMatchObject([{ state }])
      }
      expect(proxy.changes()).toBe(7)
      const made = yield* Writes.list({ tool: "set_issue_state" })
      expect(made.map(({ status }) => status)).toEqual(["applied", "applied", "applied"])
    }).pipe(Effect.provide(services))
  )

  it.live("calls no person, and holds back no write, when every reply to a change of state is lost", () =>
    Effect.gen(function* () {
      const { proxy, openIssue, setState, issues } = yield* start("outage")
      yield* openIssue.call({ ticket: "T-1", title: "First" })
      proxy.lose("reply", "reply", "reply")
      const results = yield* Toolbox.make(setState, openIssue).executeAll([
        { name: "set_issue_state", arguments: { issue: 1, state: "closed" } },
        { name: "open_issue", arguments: { ticket: "T-2", title: "Second" } }
      ])
      expect(results).toMatchObject([
        { error_type: "network", idempotent_safe: true, message: expect.stringContaining("may have been made") },
        { status: "ok" }
      ])
      const states = Object.fromEntries((yield* issues).map(({ title, state }) => [title, state]))
      expect(states).toEqual({ First: "closed", Second: "open" })
      expect(yield* Confirmations.pending()).toEqual([])
      expect(yield* Writes.list({ tool: "set_issue_state" })).toMatchObject([{ status: "unconfirmed" }])
    }).pipe(Effect.provide(services))
  )

  it.live("lets the model mend a call that Gitea refused", () =>
    Effect.gen(function* () {
      const { openIssue, issues } = yield* start("refused")
      const error = yield* Effect.flip(openIssue.call({ ticket: "T-1", title: "" }))
      expect(error).toMatchObject({ code: "invalid_param", applied: "no", message: expect.stringContaining("Title") })
      yield* openIssue.call({ ticket: "T-1", title: "Late parcel" })
      expect(yield* issues).toMatchObject([{ title: "Late parcel" }])
    }).pipe(Effect.provide(services))
  )
})

describeWith("mailpit", "a real Mailpit", (program) => {
  let mailpit: Awaited<ReturnType<typeof startMailpit>>
  beforeAll(async () => void (mailpit = await startMailpit(program)))
  afterAll(() => mailpit?.stop())

  const start = Effect.gen(function* () {
    // A line with one dot ends a message, and the server's next reply says whether it took that message.
    const proxy = yield* startProxy(mailpit.smtpPort, /(^|\r\n)\.\r\n$/)
    return { ...mailTools(proxy.port, mailpit.url), proxy }
  })

  const refuseRecipients = (code: number) => {
    const setChance = (Probability: number) =>
      Effect.promise(async () => {
        const body = JSON.stringify({ Recipient: { ErrorCode: code, Probability } })
        expect((await fetch(`${mailpit.url}/api/v1/chaos`, { method: "PUT", body })).ok).toBe(true)
      })
    return Effect.acquireRelease(setChance(100), () => setChance(0))
  }

  it.live("sends one mail when the reply to it is lost, and calls a person if nothing can confirm it", () =>
    Effect.gen(function* () {
      const { proxy, send, mailTo } = yield* start
      const to = "in-doubt@shop.example"
      proxy.lose("reply")
      const errors = yield* Effect.replicateEffect(Effect.flip(send.call({ to })), 2)
      expect(errors).toMatchObject([{ code: "dangerous_write" }, { code: "dangerous_write" }])
      expect(yield* Confirmations.pending()).toMatchObject([{ key: to }])
      expect(yield* mailTo(to)).toHaveLength(1)
    }).pipe(Effect.provide(services))
  )

  it.live("confirms such a mail with verify", () =>
    Effect.gen(function* () {
      const { proxy, sendAndVerify, mailTo } = yield* start
      const to = "confirmed@shop.example"
      proxy.lose("reply")
      expect(yield* Effect.replicateEffect(sendAndVerify.call({ to }), 2)).toEqual(["sent", "sent"])
      expect([proxy.changes(), (yield* mailTo(to)).length]).toEqual([1, 1])
    }).pipe(Effect.provide(services))
  )

  it.live.each([
    [451, { _tag: "TransientError", attempts: 2 }],
    [550, { _tag: "PermanentError" }]
  ] as const)("takes the reply %j for a refusal, and sends the mail once it is accepted", ([code, expected]) =>
    Effect.gen(function* () {
      const { send, mailTo } = yield* start
      const to = `refused-${code}@shop.example`
      const error = yield* Effect.scoped(Effect.andThen(refuseRecipients(code), Effect.flip(send.call({ to }))))
      expect(error).toMatchObject({ ...expected, applied: "no" })
      expect(yield* send.call({ to })).toBe("sent")
      expect(yield* mailTo(to)).toHaveLength(1)
    }).pipe(Effect.provide(services))
  )
})
