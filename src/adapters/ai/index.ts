export * as Agent from "./Agent.ts"
export * as EffectAi from "./EffectAi.ts"
