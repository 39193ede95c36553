from bot.config.values import Section


class McpServerSettings(Section):
    pass
