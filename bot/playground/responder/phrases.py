"""What the script says, by language. Calls are named by their tool, and endings by their label."""

from bot.playground.responder.intent import Language

PHRASES: dict[Language, dict[str, str]] = {
    "en": {
        "refund_order": "Refund of ${amount} on {order_id}",
        "cancel_order": "Cancellation of {order_id}",
        "charge_card": "Charge of ${amount} on {order_id}",
        "send_email": "Email to {to}",
        "many": "{first}, and {count} more like it",
        "done": "done.",
        "declined_by_user": "declined, so it did not run.",
        "approval_expired": "nobody approved it in time, so it did not run.",
        "waiting_for_approval": "still waiting for approval.",
        "still_running": "approved, and still running.",
        "outcome_unknown": "I cannot tell whether it happened. Please check before trying again.",
        "withdrawn": "withdrawn, so it did not run.",
        "not_run": "did not run. {result}",
        "order": (
            "**{id}**: {items} for {customer}, {status}. "
            "Paid ${paid}, refunded so far ${refunded_so_far}."
        ),
        "more": "…and at least {count} more.",
        "no_orders": "I found no such orders.",
        "lookup_failed": "I could not look that up. {result}",
        "which_order": "Which order? Give me its id, such as A-1042.",
        "how_much": "How much should I charge? Give me an amount, such as $12.",
        "nothing_left": "Order {id} has been refunded in full, so there is nothing left to refund.",
        "all_settled": "That has already been done for every order in the shipment.",
        "nothing_to_amend": "There is no refund or charge here that can still be changed.",
        "damaged": "Arrived damaged",
        "requested": "Requested by the support team",
        "subject": "About your order {id}",
        "body": (
            "Hello,\n\nWe are sorry for the trouble with your order {id} ({items}). "
            "We are putting it right and will confirm shortly.\n\nCustomer support"
        ),
        "help": (
            "I am a script standing in for Claude, so I understand only requests like these:\n\n"
            "- where is order A-1042?\n"
            "- find delayed orders\n"
            "- order A-1042 arrived broken, refund it and email the customer\n"
            "- make it $40 instead\n"
            "- refund every order in shipment SH-77\n"
            "- cancel order A-1043\n"
            "- charge $12 to A-1046 for express delivery\n\n"
            "Set `ANTHROPIC_API_KEY` and start the demo again to ask anything."
        ),
    },
    "ko": {
        "refund_order": "{order_id} ${amount} 환불",
        "cancel_order": "{order_id} 주문 취소",
        "charge_card": "{order_id} ${amount} 청구",
        "send_email": "{to} 이메일 발송",
        "many": "{first} 외 {count}건",
        "done": "완료했습니다.",
        "declined_by_user": "거절되어 실행하지 않았습니다.",
        "approval_expired": "기한 안에 승인되지 않아 실행하지 않았습니다.",
        "waiting_for_approval": "아직 승인을 기다리고 있습니다.",
        "still_running": "승인되어 실행 중입니다.",
        "outcome_unknown": "실행되었는지 알 수 없습니다. 다시 시도하기 전에 확인해 주세요.",
        "withdrawn": "요청을 철회하여 실행하지 않았습니다.",
        "not_run": "실행되지 않았습니다. {result}",
        "order": (
            "**{id}**: {items}, 고객 {customer}, 상태 {status}. "
            "결제 ${paid}, 지금까지 환불 ${refunded_so_far}."
        ),
        "more": "…외 {count}건 이상",
        "no_orders": "해당하는 주문을 찾지 못했습니다.",
        "lookup_failed": "조회하지 못했습니다. {result}",
        "which_order": "어느 주문인가요? A-1042처럼 주문 번호를 알려 주세요.",
        "how_much": "얼마를 청구할까요? $12처럼 금액을 알려 주세요.",
        "nothing_left": "{id} 주문은 이미 전액 환불되었습니다.",
        "all_settled": "이 배송 건의 주문은 모두 이미 처리되었습니다.",
        "nothing_to_amend": "금액을 바꿀 수 있는 환불이나 청구가 없습니다.",
        "damaged": "상품이 파손되어 도착함",
        "requested": "고객지원팀 요청",
        "subject": "주문 {id} 관련 안내",
        "body": (
            "안녕하세요.\n\n주문 {id}({items}) 건으로 불편을 드려 죄송합니다. "
            "처리 결과를 곧 안내해 드리겠습니다.\n\n고객지원팀 드림"
        ),
        "help": (
            "저는 Claude를 대신하는 스크립트라서 이런 요청만 이해합니다.\n\n"
            "- 주문 A-1042 조회해 줘\n"
            "- 주문 A-1042 환불하고 고객에게 이메일 보내 줘\n"
            "- 40달러로 바꿔 줘\n"
            "- 주문 A-1043 취소해 줘\n\n"
            "`ANTHROPIC_API_KEY`를 설정하고 데모를 다시 시작하면 무엇이든 물어볼 수 있습니다."
        ),
    },
}
