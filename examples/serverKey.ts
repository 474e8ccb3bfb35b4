/** A write whose key comes from the server, so that the model cannot change it. */
import { Context, Effect, Schema } from "effect"
import { Breaker, IdempotencyStore, Tool, Toolbox } from "effect-triage"
import { FakeRemote } from "effect-triage/testing"

const bank = FakeRemote.make()

class Ticket extends Context.Service<Ticket, string>()("Ticket") {}

const Asked = Schema.Struct({ account: Schema.String, cents: Schema.Int })

const transfer = Tool.write({
  name: "transfer",
  description: "Transfer money to an account",
  parameters: Schema.Struct({ ...Asked.fields, ticket: Schema.String }),
  success: FakeRemote.Receipt,
  key: ({ ticket }) => ticket,
  run: bank.send
})

// The model sees only the parameters of this copy.
const transferForTicket = {
  ...transfer,
  parameters: Asked,
  call: (asked: typeof Asked.Type) => Ticket.use((ticket) => transfer.call({ ...asked, ticket }))
}

const asked = Toolbox.make(transferForTicket).execute({ name: "transfer", arguments: { account: "B-2", cents: 500 } })

const program = Effect.gen(function* () {
  for (const ticket of ["T-1", "T-1", "T-2"]) console.log(ticket, yield* Effect.provideService(asked, Ticket, ticket))
  console.log("transfers made:", yield* bank.count)
})

await Effect.runPromise(Effect.provide(program, [Breaker.layer(), IdempotencyStore.layerMemory]))
