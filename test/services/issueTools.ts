/** Tools for one Gitea repository, written as a user would write them. */
import { Effect, Schema } from "effect"
import { Tool, Verdict } from "effect-triage"
import { Http } from "effect-triage/http"
import { HttpBody, HttpClient, HttpClientRequest } from "effect/http"

const Issue = Schema.Struct({ number: Schema.Int, title: Schema.String, state: Schema.String })

const Issues = Schema.Array(Schema.Struct({ ...Issue.fields, body: Schema.String }))

export const giteaClient = (port: number, token: string, path: string) =>
  Effect.map(
    Http.client,
    HttpClient.mapRequest((request) =>
      request.pipe(
        HttpClientRequest.prependUrl(`http://127.0.0.1:${port}/api/v1${path}`),
        HttpClientRequest.bearerToken(token)
      )
    )
  )

export const issueTools = (repository: Effect.Success<ReturnType<typeof giteaClient>>) => {
  const issues = repository.get("/issues?state=all&limit=50").pipe(Effect.flatMap(Http.json(Issues)))

  const openIssue = Tool.write({
    name: "open_issue",
    description: "Open an issue about a support ticket",
    parameters: Schema.Struct({ ticket: Schema.String, title: Schema.String }),
    success: Issue,
    key: ({ ticket }) => ticket,
    verifyFor: "100 millis",
    // Gitea ignores the Idempotency-Key header, so the key goes in the issue's body, where `verify` looks for it.
    run: ({ title }, { idempotencyKey }) =>
      repository
        .post("/issues", { body: HttpBody.jsonUnsafe({ title, body: `<!-- ${idempotencyKey} -->` }) })
        .pipe(Effect.flatMap(Http.json(Issue))),
    verify: (_params, { idempotencyKey }) =>
      Effect.map(issues, (all) => {
        const found = all.find(({ body }) => body.includes(idempotencyKey))
        return found ? Verdict.applied(found) : Verdict.absent
      })
  })

  const setState = Tool.idempotent({
    name: "set_issue_state",
    description: "Open or close an issue",
    parameters: Schema.Struct({ issue: Schema.Int, state: Schema.Literals(["open", "closed"]) }),
    success: Issue,
    retry: { retries: 2, base: "1 millis" },
    run: ({ issue, state }) =>
      repository
        .patch(`/issues/${issue}`, { body: HttpBody.jsonUnsafe({ state }) })
        .pipe(Effect.flatMap(Http.json(Issue)))
  })

  return { issues, openIssue, setState }
}
