/** A write step is made as it was first asked for. Its request is saved before the first attempt, and replays use that. */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Schema from "effect/Schema"
import * as Semaphore from "effect/Semaphore"
import { canonical, digest } from "../../internal/canonical.ts"
import { jsonCodec } from "../../tools/codec.ts"
import { readStored } from "../../writes/definition.ts"
import { noPast } from "./attempts.ts"
import type { Engine, Memo } from "./memos.ts"
import { memo } from "./memos.ts"
import type { Identity } from "./names.ts"
import { identityOf, nextName } from "./names.ts"
import { isInRace, isSkipped } from "./races.ts"
import type { Request, RequestList } from "./replay.ts"
import { currentReplay } from "./replay.ts"
import type { Asked, Step } from "./step.ts"
import { inquire } from "./step.ts"

/** Engines keep these for as long as a workflow lasts, so a new field must be optional. */
const StoredRequest = Schema.Struct({
  name: Schema.String,
  params: Schema.String,
  position: Schema.optionalKey(Schema.String),
  undoInRace: Schema.optionalKey(Schema.Boolean)
})

type Wanted = Omit<Request, "name">

const isSameJson = (left: string, right: string): boolean =>
  left === right || canonical(JSON.parse(left)) === canonical(JSON.parse(right))

const saveNew = Effect.fnUntraced(function* (saved: Memo<Request>, asked: Request, hasUndo: boolean) {
  const request: Request = hasUndo && (yield* isInRace) ? { ...asked, undoInRace: true } : asked
  return yield* Effect.as(saved.save(request), request)
})

const findByName = Effect.fnUntraced(function* (asked: Request, hasUndo: boolean) {
  const saved = memo(`request/${asked.name}`, StoredRequest)
  return (yield* saved.read) ?? (yield* saveNew(saved, asked, hasUndo))
})

/** Runs a tool without letting it send, to learn which writes it wants. It stops at the first that is not made. */
const writesWanted = <P, A, R>(asked: Asked<P, A, R>, params: P, { name }: Request) =>
  Effect.map(Effect.orDie(inquire({ ...asked, name }, params, noPast)), ({ result, writes }) => ({
    hashes: new Map(writes.map(({ intent }) => [intent.writeId, intent.paramsHash])),
    isComplete: result._tag === "Success"
  }))

/**
 * Finds the saved request that this call repeats with other parameters, such as a new time. The call must want no write
 * that the request does not want. That is not enough, since two different calls can begin with the same write. So the
 * call must also be at the same position, or ask for one of those writes with other parameters, or need no new write.
 */
const findChanged = Effect.fnUntraced(function* <P, A, R>(
  asked: Asked<P, A, R>,
  { position }: Wanted,
  untaken: ReadonlyArray<Request>
): Effect.fn.Return<Request | undefined, never, R> {
  for (const request of untaken) {
    const isInSamePlace = position !== undefined && request.position === position
    const params = yield* readStored(jsonCodec(asked.tool.parameters), request.params)
    if (Exit.isFailure(params)) {
      if (isInSamePlace) return request
      continue
    }
    const { hashes } = yield* writesWanted(asked, params.value, request)
    const now = yield* writesWanted(asked, asked.computedParams, request)
    const wanted = [...now.hashes]
    if (wanted.length === 0 || !wanted.every(([writeId]) => hashes.has(writeId))) continue
    const hasChangedWrite = wanted.some(([writeId, hash]) => hashes.get(writeId) !== hash)
    if (isInSamePlace || hasChangedWrite || now.isComplete) return request
  }
  return undefined
})

/** The name of a sequence's step has a hash of its parameters, so its request is found in a list, and not by name. */
const findInList = Effect.fnUntraced(function* <P, A, R>(
  asked: Asked<P, A, R>,
  identity: Identity,
  wanted: Wanted
): Effect.fn.Return<Request, never, R | Engine> {
  const { requestLists, reservedNames } = yield* currentReplay
  const listId = digest(JSON.stringify([asked.tool.name, asked.scope]), 32)
  const list: RequestList = requestLists.get(listId) ?? { saved: undefined, untaken: [], lock: Semaphore.makeUnsafe(1) }
  requestLists.set(listId, list)
  const entry = (index: number) => memo(`requests/${listId}/${index}`, StoredRequest)

  const load = Effect.gen(function* () {
    for (let index = 0; ; index++) {
      const request = yield* entry(index).read
      if (request === undefined) return index
      reservedNames.add(request.name)
      if (!(yield* isSkipped(request.name))) list.untaken.push(request)
    }
  })
  const take = Effect.gen(function* () {
    list.saved ??= yield* load
    const same = list.untaken.find(({ params }) => isSameJson(params, wanted.params))
    const found = same ?? (yield* findChanged(asked, wanted, list.untaken))
    if (found) return list.untaken.splice(list.untaken.indexOf(found), 1)[0]!
    const request = { ...wanted, name: yield* nextName(identity, undefined) }
    return yield* saveNew(entry(list.saved++), request, asked.hasUndo)
  })
  return yield* list.lock.withPermits(1)(take)
})

/** Names a step, and gives it the parameters that it was first asked with. `fiberId` is the fiber that asks for it. */
export const prepareStep = Effect.fnUntraced(function* <P, A, R>(
  asked: Asked<P, A, R>,
  givenName: string | undefined,
  fiberId: number
): Effect.fn.Return<Step<P, A, R>, never, R | Engine> {
  const { tool, scope, computedParams } = asked
  const { positions } = yield* currentReplay
  const position = positions.get(fiberId)
  const identity = yield* identityOf(tool, computedParams, scope, position)
  const codec = jsonCodec(tool.parameters)
  const json = tool.kind === "write" ? yield* Effect.exit(codec.encode(computedParams)) : undefined
  const asComputed = { ...asked, writeId: identity.writeId, params: Exit.succeed(computedParams) }
  if (json === undefined || Exit.isFailure(json)) return { ...asComputed, name: yield* nextName(identity, givenName) }

  const wanted = { params: JSON.stringify(json.value), ...(position !== undefined && { position }) }
  const hasStableName = givenName !== undefined || identity.isStable
  const { name, params, undoInRace } = hasStableName
    ? yield* findByName({ ...wanted, name: yield* nextName(identity, givenName) }, asked.hasUndo)
    : yield* findInList(asked, identity, wanted)
  positions.set(fiberId, digest(JSON.stringify([position, name]), 32))
  const first = isSameJson(params, wanted.params) ? asComputed.params : yield* readStored(codec, params)
  return { ...asComputed, name, params: first, undoInRace }
})
