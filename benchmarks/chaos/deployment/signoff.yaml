# workload/plan.py and workload/staff.py repeat these rules for the people and for the judge.
groups:
  finance: ["@finance-team"]
  controllers: [U0CONTROL1, U0CONTROL2]
  payroll: [U0PAYROLL1, U0PAYROLL2]
  billing: [U0BILLING1, U0BILLING2]
  operations: ["@operations"]
  secondary: [U0SECOND01]
  sre: [U0SRE00001]

tools:
  refund:
    description: Refund an order.
    args:
      order: &order {type: string, editable: false}
      amount: &amount {type: integer, minimum: 1}
    http: &shop
      method: POST
      url: "${SHOP_URL}/bookings"
      headers: {Authorization: "Bearer ${SHOP_TOKEN}"}
    rules:
      - {when: "args.amount >= 1000", then: ask, approvers: [controllers], quorum: 2}
      - {when: "args.amount >= 100", then: ask, approvers: [finance]}
      - {then: ask}
  payout:
    description: Pay for an order.
    args: {order: *order, amount: *amount}
    http: *shop
    batch: true
    rules:
      - {when: "args.amount >= 1000", then: ask, approvers: [payroll], quorum: 2}
      - {then: ask, approvers: [payroll]}
  credit:
    description: Credit an account.
    args: {order: *order, amount: *amount, account: {type: string}}
    http: *shop
    rules:
      - {then: ask, approvers: [billing], grant: {for: 2h, same: [account], calls: 3}}
  adjust:
    description: Adjust an account's balance.
    args: {order: *order, amount: *amount, account: {type: string}}
    http: *shop
    lock: [account]
    rules:
      - {when: "args.amount >= 100", then: ask, approvers: [operations]}
      - {then: allow}
  recall:
    description: Recall a payment.
    args: {order: *order, amount: *amount}
    http: *shop
    rules:
      - then: ask
        approvers: [operations]
        escalate: [{after: 3s, approvers: [secondary]}]
        break_glass: {who: [sre], after: 3s, announce: C0INCIDENT}

agents:
  assistant:
    tools: [refund, payout, credit, adjust, recall]

commands:
  refund: {tool: refund, args: [order, amount]}
  credit: {tool: credit, args: [order, amount, account]}
  adjust: {tool: adjust, args: [order, amount, account]}
  recall: {tool: recall, args: [order, amount]}

api:
  callers:
    program-0: {token: "${CALLER_TOKEN_0}", on_behalf_of: U0STAFF000, trusted_args: true, tools: &direct [refund, credit, adjust, recall]}
    program-1: {token: "${CALLER_TOKEN_1}", on_behalf_of: U0STAFF001, trusted_args: true, tools: *direct}
    program-2: {token: "${CALLER_TOKEN_2}", on_behalf_of: U0STAFF002, trusted_args: true, tools: *direct}
    program-3: {token: "${CALLER_TOKEN_3}", on_behalf_of: U0STAFF003, trusted_args: true, tools: *direct}
    program-4: {token: "${CALLER_TOKEN_4}", on_behalf_of: U0STAFF004, trusted_args: true, tools: *direct}
    program-5: {token: "${CALLER_TOKEN_5}", on_behalf_of: U0STAFF005, trusted_args: true, tools: *direct}
    program-6: {token: "${CALLER_TOKEN_6}", on_behalf_of: U0STAFF006, trusted_args: true, tools: *direct}
    program-7: {token: "${CALLER_TOKEN_7}", on_behalf_of: U0STAFF007, trusted_args: true, tools: *direct}
