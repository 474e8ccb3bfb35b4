/** nodemailer's own errors, against an SMTP server on loopback. */
import { once } from "node:events"
import type { AddressInfo } from "node:net"
import { createServer } from "node:net"
import { createInterface } from "node:readline"
import { createTransport } from "nodemailer"
import { describe, expect, it, onTestFinished } from "vitest"
import { freePort } from "../support/servers.ts"
import { outcome, rejectionOf } from "./outcome.ts"

/** What the server does at a step in place of agreeing: a reply, "close" or "silence". "." ends the message. */
type Script = Partial<Record<"greeting" | "AUTH" | "MAIL" | "RCPT" | "DATA" | ".", string>>

const listen = async (script: Script, extensions: ReadonlyArray<string>): Promise<number> => {
  const usual = {
    greeting: "220 ready",
    EHLO: [...["mail", ...extensions].map((line) => `250-${line}`), "250 AUTH PLAIN"].join("\r\n"),
    AUTH: "235 ok",
    DATA: script.MAIL || script.RCPT ? "554 5.5.1 No valid recipients" : "354 go on"
  }
  const answers = new Map(Object.entries({ ...usual, ...script }))
  const server = createServer((socket) => {
    let isInMessage = false
    const answer = (step: string) => {
      const line = answers.get(step) ?? "250 ok"
      isInMessage = line.startsWith("354")
      if (line === "close") socket.end()
      else if (line !== "silence") socket.write(`${line}\r\n`)
    }
    onTestFinished(() => void socket.destroy())
    createInterface(socket)
      .on("error", () => {})
      .on("line", (line) => (!isInMessage || line === ".") && answer(line.slice(0, 4)))
    answer("greeting")
  })
  await once(server.listen(0, "127.0.0.1"), "listening")
  onTestFinished(() => void server.close())
  return (server.address() as AddressInfo).port
}

const send = async (port: number, options: object = {}, to = "customer@shop.example") => {
  const transport = createTransport({ host: "127.0.0.1", port, auth: { user: "shop", pass: "test" }, ...options })
  return outcome(await rejectionOf(transport.sendMail({ from: "help@shop.example", to, text: "Refunded." })))
}

describe.each([[[]], [["PIPELINING"]]])("a server with the extensions %j", (extensions) => {
  it.each<[Script, string]>([
    [{ RCPT: "550 5.1.1 No such user" }, "invalid_param no"],
    [{ RCPT: "550 5.7.1 Relaying denied" }, "business_reject no"],
    [{ RCPT: "451 4.3.0 Try later" }, "server_error no"],
    [{ RCPT: "421 4.3.2 Shutting down" }, "server_error no"],
    [{ MAIL: "530 5.7.0 Log in first" }, "permission_deny no"],
    [{ AUTH: "535 5.7.8 Bad password" }, "permission_deny no"],
    [{ AUTH: "454 4.7.0 Try later" }, "server_error no"],
    [{ greeting: "554 No service" }, "business_reject no"],
    [{ DATA: "452 4.3.1 Out of space" }, "server_error no"],
    [{ ".": "552 5.3.4 Too large" }, "business_reject no"],
    [{ ".": "451 4.3.0 Not queued" }, "server_error no"],
    [{ ".": "close" }, "network maybe"],
    [{ ".": "nonsense" }, "internal_error maybe"]
  ])("that answers %j gives %s", async (script, expected) => {
    expect(await send(await listen(script, extensions))).toBe(expected)
  })
})

it("silence after the message is in doubt, and silence before the greeting is not", async () => {
  expect(await send(await listen({ ".": "silence" }, []), { socketTimeout: 300 })).toBe("timeout maybe")
  expect(await send(await listen({ greeting: "silence" }, []), { greetingTimeout: 50 })).toBe("timeout no")
})

it("a refused connection, and a message with no recipient, sent nothing", async () => {
  expect(await send(await freePort())).toBe("network no")
  expect(await send(await listen({}, []), {}, "")).toBe("invalid_param no")
})
